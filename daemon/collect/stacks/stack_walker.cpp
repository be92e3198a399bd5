// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/stack_walker.h"

#include <cstring>
#include <utility>

#include "code/unwind/frame_check.h"

namespace pmc::collect {

const aggregate::Callers* StackWalker::callers_of(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  callers_.locations.clear();
  for (std::size_t i = 1; i < stack.kernel.size(); ++i) {
    callers_.locations.push_back(attribution_.locate(sample, stack.kernel[i], Mode::kernel));
  }
  // User frames above a cut in the kernel would seem to call what they did not.
  frames_.clear();
  located_.clear();
  own_rules_.clear();
  const bool whole = !stack.kernel_cut && walk_user(sample);
  return awaited_.image ? nullptr : &finish(sample, whole);
}

const aggregate::Callers& StackWalker::finish(const Sample& sample, bool whole) {
  for (std::size_t i = sample.mode == Mode::user ? 1 : 0; i < frames_.size(); ++i) {
    const bool known = i < located_.size() && located_[i].first == frames_[i] && located_[i].second.image;
    callers_.locations.push_back(known ? std::move(located_[i].second) : locate(sample, frames_[i]));
  }
  located_.clear();
  own_rules_.clear();
  callers_.truncated = !whole;
  totals_.all += 1;
  totals_.whole += whole ? 1 : 0;
  return callers_;
}

bool StackWalker::walk_user(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  const bool copied = stack.end == SampledStack::End::slice;
  if (stack.user.empty() && !copied) return stack.end == SampledStack::End::whole;
  totals_.user += 1;
  totals_.in_place += stack.generation != 0 && !copied ? 1 : 0;

  if (stack.generation == 0 && !copied) {
    uploader_.refresh(sample);  // The module may have had neither ranges nor room for a slice.
    return check_chain(sample);
  }
  const bool trusted = keep_trusted_frames(sample);
  const bool whole = trusted && walk_by_tables(sample);
  if (!trusted) awaited_ = {};  // No table can mend this stack.
  if (!whole || copied) uploader_.refresh(sample);
  return whole;
}

bool StackWalker::walk_by_tables(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  if (stack.end == SampledStack::End::slice) return walk_slice(sample);
  return check(sample, stack.end == SampledStack::End::whole, unwind::WalkedStack::kNeverChained);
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
                        const Counter& count) {
  const SampledStack& stack = *sample.stack;
  DeferredSample deferred{sample, std::move(task), std::move(place), callers_.locations};
  deferred.sample.operations = {};
  deferred.bytes = sizeof deferred + sizeof stack + stack.slice.size() + 8 * stack.user.size() +
                   (8 + sizeof(CodeLocation)) * stack.kernel.size();
  copy_process(deferred);
  const Awaited awaited = std::exchange(awaited_, {});
  deferred_.add(awaited.image, awaited.coming, std::move(deferred));
  while (deferred_.bytes() > kMostDeferredBytes) walk_again(deferred_.take_largest(), false, count);
}

void StackWalker::walk_again(DeferredSamples::Group group, bool may_wait, const Counter& count) {
  for (DeferredSample& deferred : group.samples) {
    resumed_ = &deferred;
    frames_ = deferred.sample.stack->user;
    located_.clear();
    const bool whole =
        deferred.sample.stack->generation == 0 && deferred.sample.stack->end != SampledStack::End::slice
            ? check_chain(deferred.sample)
            : walk_by_tables(deferred.sample);
    if (const Awaited awaited = std::exchange(awaited_, {}); awaited.image && may_wait) {
      deferred_.add(awaited.image, awaited.coming, std::move(deferred));
    } else {
      callers_.locations = std::move(deferred.kernel_callers);
      count(deferred, finish(deferred.sample, whole));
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

// The module walks by what we told it a moment ago, and the process may have mapped other code
// since. The first frame in such code is still true, but the step from it to its caller is not.
bool StackWalker::keep_trusted_frames(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  const process::Process* process = attribution_.process_of(sample);
  const StackUploader::Upload* upload = stack.generation != 0 ? uploader_.upload_of(sample) : nullptr;
  if (upload != nullptr && process != nullptr && upload->space == process->generation &&
      process->checked >= process->mappings_lost &&
      (!upload->has_generated_code || attribution_.follows_frame_pointers(*process, sample.time))) {
    frames_ = stack.user;
    return true;
  }
  for (const std::uint64_t address : stack.user) {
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

std::optional<unwind::Code> StackWalker::code_of_frame(const Sample& sample, std::size_t index,
                                                       std::uint64_t address) {
  if (index >= located_.size()) located_.resize(index + 1);
  if (located_[index].first != address || !located_[index].second.image)
    located_[index] = {address, locate(sample, address)};
  return code_at(sample, located_[index].second);
}

bool StackWalker::walk_slice(const Sample& sample) {
  const std::span<const std::byte> slice = sample.stack->slice;
  pmcs_registers registers{};
  std::memcpy(&registers, slice.data(), sizeof registers);
  const auto find = [&](std::uint64_t address) { return code_of_frame(sample, frames_.size(), address); };
  unwind::Chain chain{sample.stack->chain};
  const bool whole = unwind::walk(registers, slice.subspan(sizeof registers), find, depth_, frames_, chain) ==
                     PMCS_END_WHOLE;
  return !awaited_.image &&
         check(sample, whole, chain.joined_at.value_or(unwind::WalkedStack::kNeverChained));
}

// A chain ends where what was taken for a frame pointer was none.
bool StackWalker::check_chain(const Sample& sample) {
  const std::vector<std::uint64_t>& chain = sample.stack->user;
  frames_.clear();
  for (const std::uint64_t address : chain) {
    located_.emplace_back(address, locate(sample, address));
    if (!located_.back().second.image && !frames_.empty()) break;
    frames_.push_back(address);
  }
  return check(sample, frames_.size() == chain.size() && sample.stack->end == SampledStack::End::whole, 0);
}

bool StackWalker::check(const Sample& sample, bool whole, std::size_t chained_from) {
  const SampledStack& stack = *sample.stack;
  unwind::WalkedStack walked{frames_, whole, chained_from};
  pmcs_registers registers;
  // The module's slice may begin at a later frame.
  if (stack.slice.size() >= sizeof registers &&
      (stack.end != SampledStack::End::slice || stack.user.empty())) {
    std::memcpy(&registers, stack.slice.data(), sizeof registers);
    walked.registers = &registers;
    walked.top = std::span(stack.slice).subspan(sizeof registers);
  }
  return unwind::check_frames(walked, [&](std::size_t index, std::uint64_t address) {
    return code_of_frame(sample, index, address);
  });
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
