// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/stack_walker.h"

#include <utility>

namespace pmc::collect {

void StackWalker::walk_ahead(std::span<const Sample> samples) {
  // Files are read, held and copied by how much they are used, and only the long way notes that.
  constexpr std::uint64_t kLongWayEvery = 61;
  jobs_.clear();
  for (const Sample& sample : samples) {
    WalkPool::Job& job = jobs_.emplace_back(WalkPool::Job{&sample});
    const SampledStack* stack = sample.stack.get();
    if (stack == nullptr || stack->kernel_cut || stack->kernel_gap || !has_user_part(*stack) ||
        ++walked_ % kLongWayEvery == 0 || attribution_.runtimes().find(sample.pid, sample.time))
      continue;
    const process::Process* process = attribution_.process_of(sample);
    if (is_chain(*stack) || stack->user.empty() || was_walked_by_present_code(sample, process))
      job.process = process;
  }
  pool_.run(jobs_);
  totals_.most_threads = std::max(totals_.most_threads, pool_.threads());
}

void StackWalker::begin(const Sample& sample) {
  const std::vector<std::uint64_t>& kernel = sample.stack->kernel;
  callers_.locations.clear();
  for (std::size_t i = first_caller(sample, Mode::kernel); i < kernel.size(); ++i) {
    callers_.locations.push_back(attribution_.locate(sample, kernel[i], Mode::kernel));
  }
  frames_.clear();
  located_.clear();
  own_rules_.clear();
  begin_runtime(sample, nullptr);
}

void StackWalker::begin_runtime(const Sample& sample, std::shared_ptr<RuntimeProcess> process) {
  runtime_process_ = std::move(process);
  runtime_.begin(runtime_process_.get(), sample);
}

/// Its code is asked about even while a table is awaited, since it may not last.
void StackWalker::await_runtime() {
  const std::shared_ptr<RuntimeJob> job = runtime_.awaited();
  if (!job) return;
  attribution_.runtimes().keep_flushing(runtime_process_);
  if (!awaited_.image) awaited_ = {job, job->coming};
}

const aggregate::Callers* StackWalker::callers_of(const Sample& sample) {
  begin(sample);
  // User frames above a cut in the kernel would seem to call what they did not.
  const bool whole = !sample.stack->kernel_cut && walk_user(sample);
  return awaited_.image ? nullptr : &finish(sample, whole);
}

const aggregate::Callers* StackWalker::walked_callers_of(std::size_t index) {
  const auto& [sample, process, walker, walk] = jobs_[index];
  if (!walk) return callers_of(*sample);
  begin(*sample);
  account_for_user_part(*sample, walk->whole);
  totals_.quick += 1;
  finish(*sample, walk->whole);
  callers_.outer = walker->places(*walk);
  callers_.fingerprint = walk->fingerprint;
  return &callers_;
}

const aggregate::Callers& StackWalker::finish(const Sample& sample, bool whole) {
  const auto location_of = [&](std::size_t i) {
    const bool known = i < located_.size() && located_[i].first == frames_[i] && located_[i].second.image;
    return known ? std::move(located_[i].second) : locate(sample, frames_[i]);
  };
  std::vector<CodeLocation>& locations = callers_.locations;
  callers_.innermost.reset();
  if (runtime_.has_runtime()) {
    whole = runtime_.finish(frames_, whole, location_of, locations);
    if (first_caller(sample, Mode::user) == 1 && !locations.empty()) {
      callers_.innermost = std::move(locations.front());
      locations.erase(locations.begin());
    }
  } else {
    for (std::size_t i = first_caller(sample, Mode::user); i < frames_.size(); ++i)
      locations.push_back(location_of(i));
  }
  located_.clear();
  own_rules_.clear();
  whole = whole && !sample.stack->kernel_gap;
  callers_.truncated = !whole;
  callers_.outer = {};
  callers_.fingerprint.reset();
  totals_.all += 1;
  totals_.whole += whole ? 1 : 0;
  return callers_;
}

void StackWalker::account_for_user_part(const Sample& sample, bool whole) {
  const bool in_place = sample.stack->generation != 0 && sample.stack->end != SampledStack::End::slice;
  totals_.user += 1;
  totals_.in_place += in_place ? 1 : 0;
  if (!whole || !in_place) uploader_.refresh(sample);
}

bool StackWalker::walk_user(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  if (!has_user_part(stack)) return stack.end == SampledStack::End::whole;
  sample_ = &sample;
  begin_runtime(sample, attribution_.runtimes().find(sample.pid, sample.time));
  is_trusted_ = is_chain(stack) || keep_trusted_frames(sample);
  const bool whole = is_trusted_ && find_user_frames(stack, depth_, *this, frames_);
  if (!is_trusted_) awaited_ = {};  // No table can mend this stack.
  await_runtime();
  account_for_user_part(sample, whole);
  return whole;
}

CodeLocation StackWalker::locate(const Sample& sample, std::uint64_t address) {
  if (resumed_ == nullptr) return attribution_.locate(sample, address, Mode::user);
  if (!resumed_->process) return {};
  // The runtime may have ended since, so its image is the one that it had then.
  const process::Range* range = resumed_->process->space.find(address);
  if (range != nullptr && !range->file)
    return {resumed_->generated_code, resumed_->generated_code ? address : 0};
  return attribution_.locate_in(*resumed_->process, sample, address);
}

void StackWalker::copy_process(DeferredSample& deferred) {
  const process::Process* live = attribution_.process_of(deferred.sample);
  if (live == nullptr) return;
  CopiedProcess& copy = copies_[live->generation];
  deferred.process = copy.process.lock();
  if (!deferred.process || deferred.process->pid != live->pid || deferred.process->checked != live->checked ||
      deferred.process->mappings_lost != live->mappings_lost) {
    deferred.process = std::make_shared<process::Process>(live->without_threads());
    copy = {deferred.process};
    constexpr int kMostRangesSearched = 2048;
    const process::Range* range = live->space.from(0);
    for (int i = 0; range != nullptr && i < kMostRangesSearched; ++i, range = live->space.from(range->end)) {
      deferred.bytes += sizeof *range;
      if (!range->file) copy.generated_code = range->start;
    }
  }
  if (copy.generated_code) deferred.generated_code = locate(deferred.sample, *copy.generated_code).image;
}

void StackWalker::defer(const Sample& sample, std::shared_ptr<const Task> task, CodeLocation place,
                        const Counter& count, std::vector<aggregate::OperationLocations> operations) {
  const SampledStack& stack = *sample.stack;
  DeferredSample deferred{sample, std::move(task), std::move(place), callers_.locations};
  if (operations.empty()) deferred.sample.operations = {};
  deferred.bytes = sizeof deferred + sizeof stack + stack.slice.size() + 8 * stack.user.size() +
                   (8 + sizeof(CodeLocation)) * stack.kernel.size();
  deferred.bytes +=
      stack.runtime.frames.size() + operations.size() * (sizeof operations[0] + sizeof(SampledOperation));
  deferred.operations = std::move(operations);
  deferred.runtime = runtime_process_;
  if (!is_trusted_) deferred.trusted_frames = frames_.size();
  copy_process(deferred);
  const Awaited awaited = std::exchange(awaited_, {});
  deferred_.add(awaited.image, awaited.coming, std::move(deferred));
  while (deferred_.bytes() > kMostDeferredBytes) walk_again(deferred_.take_largest(), false, count);
}

void StackWalker::walk_again(DeferredSamples::Group group, bool may_wait, const Counter& count) {
  for (DeferredSample& deferred : group.samples) {
    deferred.bytes += restore_slice(deferred.sample);
    resumed_ = &deferred;
    sample_ = &deferred.sample;
    located_.clear();
    begin_runtime(deferred.sample, deferred.runtime);
    const SampledStack& stack = *deferred.sample.stack;
    if (deferred.trusted_frames) {
      frames_ = stack.user;
      frames_.resize(*deferred.trusted_frames);
    }
    const bool whole = !deferred.trusted_frames && find_user_frames(stack, depth_, *this, frames_);
    await_runtime();
    if (const Awaited awaited = std::exchange(awaited_, {}); awaited.image && may_wait) {
      deferred_.add(awaited.image, awaited.coming, std::move(deferred));
    } else {
      callers_.locations = std::move(deferred.kernel_callers);
      count(deferred, finish(deferred.sample, whole));
      deferred.sample.stack.reset();
    }
  }
  resumed_ = nullptr;
}

void StackWalker::resume(const Counter& count) {
  const auto coming = [this](const std::shared_ptr<Image>& image) { return rules_.refresh(image).coming; };
  while (auto group = deferred_.take_ready(coming)) walk_again(*std::move(group), true, count);
}

void StackWalker::give_up(const Counter& count) {
  resume(count);
  while (!deferred_.empty()) walk_again(deferred_.take_largest(), false, count);
}

bool StackWalker::was_walked_by_present_code(const Sample& sample, const process::Process* process) {
  const StackUploader::Upload* upload = sample.stack->generation != 0 ? uploader_.upload_of(sample) : nullptr;
  return upload != nullptr && process != nullptr && upload->space == process->generation &&
         process->checked >= process->mappings_lost &&
         (!upload->has_generated_code || attribution_.follows_frame_pointers(*process, sample.time));
}

// The module walks by what we told it a moment ago, and the process may have mapped other code
// since. The first frame in such code is still true, but the step from it to its caller is not.
bool StackWalker::keep_trusted_frames(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  if (was_walked_by_present_code(sample, attribution_.process_of(sample))) return true;
  const StackUploader::Upload* upload = stack.generation != 0 ? uploader_.upload_of(sample) : nullptr;
  for (const std::uint64_t address : stack.user) {
    if (runtime_.owns(address) && stack.runtime.kind != PMCS_RUNTIME_NONE) {
      frames_.push_back(address);
      continue;
    }
    const CodeLocation location = locate(sample, address);
    if (!location.image && !frames_.empty()) return false;
    frames_.push_back(address);
    if (stack.generation == 0) continue;
    const StackUploader::Range* told = upload != nullptr ? upload->find(address) : nullptr;
    const std::optional<unwind::Code> code = code_at(sample, location);
    if (told == nullptr || !code || code->table != told->table.get() || code->own_rule != nullptr)
      return false;
    if (code->table != nullptr && code->file_offset != address - told->start + told->offset) return false;
  }
  return true;
}

std::optional<unwind::Code> StackWalker::code_at(const Sample& sample, const CodeLocation& location) {
  if (!location.image) return std::nullopt;
  const Unwinding& unwinding = rules_.of(location.image, sample.time, true);
  if (unwinding.coming) awaited_ = {location.image, *unwinding.coming};
  if (!unwinding.known) return std::nullopt;
  const auto own = unwinding.has_own_rules ? location.image->rule_at(location.offset) : std::nullopt;
  return unwind::Code{unwinding.table.get(), location.offset, own ? &own_rules_.emplace_back(*own) : nullptr};
}

const CodeLocation& StackWalker::locate_frame(std::size_t index, std::uint64_t address) {
  if (index >= located_.size()) located_.resize(index + 1);
  if (located_[index].first != address || !located_[index].second.image)
    located_[index] = {address, locate(*sample_, address)};
  return located_[index].second;
}

bool StackWalker::is_mapped(std::size_t index, std::uint64_t address) {
  return locate_frame(index, address).image != nullptr;
}

std::optional<unwind::Code> StackWalker::code_of(std::size_t index, std::uint64_t address) {
  if (runtime_.owns(address)) return std::nullopt;
  return code_at(*sample_, locate_frame(index, address));
}

void StackWalker::apply(const Exit& exit) {
  if (exit.pid == exit.tid) uploader_.forget(exit.pid);
}

void StackWalker::advance(Nanos released) {
  if (released < next_sweep_) return;
  next_sweep_ = released + kSecond;
  rules_.expire(released);
  uploader_.expire(released);
  std::erase_if(copies_, [](const auto& entry) { return entry.second.process.expired(); });
}

}  // namespace pmc::collect
