// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/stack_walker.h"

#include <cstring>
#include <utility>

#include "code/unwind/link_register.h"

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
  const bool whole = !stack.kernel_cut && walk_user(sample);
  return awaited_.image ? nullptr : &finish(sample, whole);
}

const aggregate::Callers& StackWalker::finish(const Sample& sample, bool whole) {
  for (std::size_t i = sample.mode == Mode::user ? 1 : 0; i < frames_.size(); ++i) {
    const bool known = i < located_.size() && located_[i].first == frames_[i] && located_[i].second.image;
    callers_.locations.push_back(known ? std::move(located_[i].second) : locate(sample, frames_[i]));
  }
  located_.clear();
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

  const bool trusted = keep_trusted_frames(sample);
  const bool whole = trusted && walk_by_tables(sample);
  if (!trusted && !copied && !stack.slice.empty()) add_linked_caller(sample);
  if (!trusted) awaited_ = {};  // No table can mend this stack.
  if (!whole || copied) uploader_.refresh(sample);
  return whole;
}

bool StackWalker::walk_by_tables(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  if (stack.end == SampledStack::End::slice) return walk_slice(sample);
  const bool whole = stack.end == SampledStack::End::unknown ? ends_at_entry_point(sample)
                                                             : stack.end == SampledStack::End::whole;
  if (!stack.slice.empty()) add_linked_caller(sample);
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
    const bool whole = walk_by_tables(deferred.sample);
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
      process->checked >= process->mappings_lost) {
    frames_ = stack.user;
    return true;
  }
  for (const std::uint64_t address : stack.user) {
    const CodeLocation location = locate(sample, address);
    if (!location.image && !frames_.empty()) return false;  // What was taken for a frame pointer was none.
    frames_.push_back(address);
    if (stack.generation == 0) continue;
    const StackUploader::Range* told = upload != nullptr ? upload->find(address) : nullptr;
    const std::optional<unwind::Code> code = code_at(sample, location);
    if (told == nullptr || !code || code->table != told->table.get()) return false;
    if (code->table != nullptr && code->file_offset != address - told->start + told->offset) return false;
  }
  return true;
}

std::optional<unwind::Code> StackWalker::code_at(const Sample& sample, const CodeLocation& location) {
  if (!location.image) return std::nullopt;
  const Unwinding& unwinding = rules_.of(location.image, sample.time, true);
  if (unwinding.coming) awaited_ = {location.image, *unwinding.coming};
  if (!unwinding.known) return std::nullopt;
  return unwind::Code{unwinding.table.get(), location.offset};
}

bool StackWalker::walk_slice(const Sample& sample) {
  const std::span<const std::byte> slice = sample.stack->slice;
  pmcs_registers registers{};
  std::memcpy(&registers, slice.data(), sizeof registers);
  const auto find = [&](std::uint64_t address) {
    located_.resize(frames_.size());
    return code_at(sample, located_.emplace_back(address, locate(sample, address)).second);
  };
  return unwind::walk(registers, slice.subspan(sizeof registers), find, depth_, frames_) == PMCS_END_WHOLE;
}

// On arm64, a chain of frame pointers comes with the registers at its start.
void StackWalker::add_linked_caller(const Sample& sample) {
  pmcs_registers registers{};
  std::memcpy(&registers, sample.stack->slice.data(), sizeof registers);
  const std::optional<unwind::Code> code = code_at(sample, locate(sample, frames_.front()));
  if (!code || (registers.known & PMCS_REGISTER_BIT(PMCS_ARM64_LINK)) == 0 ||
      !unwind::link_holds_caller(*code, registers.value[PMCS_ARM64_SP], registers.value[PMCS_ARM64_FP]))
    return;
  const std::uint64_t caller = (registers.value[PMCS_ARM64_LINK] & ~registers.signature_mask) - 1;
  if (locate(sample, caller).image) frames_.insert(frames_.begin() + 1, caller);
}

// perf does not say why its chain of frame pointers ended. Code that has a table says whether it
// is the outermost. Code that has none (Go's, say) keeps its frame pointers to the very end.
bool StackWalker::ends_at_entry_point(const Sample& sample) {
  const std::optional<unwind::Code> code = code_at(sample, locate(sample, frames_.back()));
  if (!code) return false;
  if (code->table == nullptr) return frames_.size() > 1;
  std::vector<std::uint64_t> unused;
  return unwind::walk(
             {.pc = frames_.back()}, {}, [&](std::uint64_t) { return code; }, 2, unused) == PMCS_END_WHOLE;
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
