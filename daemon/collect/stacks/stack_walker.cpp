// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/stack_walker.h"

#include <cstring>

#include "code/unwind/link_register.h"

namespace pmc::collect {

const aggregate::Callers& StackWalker::callers_of(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  callers_.locations.clear();
  for (std::size_t i = 1; i < stack.kernel.size(); ++i) {
    callers_.locations.push_back(attribution_.locate(sample, stack.kernel[i], Mode::kernel));
  }
  // User frames above a cut in the kernel would seem to call what they did not.
  frames_.clear();
  callers_.truncated = stack.kernel_cut || !walk_user(sample);
  for (std::size_t i = sample.mode == Mode::user ? 1 : 0; i < frames_.size(); ++i) {
    callers_.locations.push_back(attribution_.locate(sample, frames_[i], Mode::user));
  }
  totals_.all += 1;
  totals_.whole += callers_.truncated ? 0 : 1;
  return callers_;
}

bool StackWalker::walk_user(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  const bool copied = stack.end == SampledStack::End::slice;
  if (stack.user.empty() && !copied) return stack.end == SampledStack::End::whole;
  totals_.user += 1;
  totals_.in_place += stack.generation != 0 && !copied ? 1 : 0;

  const bool trusted = keep_trusted_frames(sample);
  bool whole = trusted && stack.end == SampledStack::End::whole;
  if (trusted && copied) whole = walk_slice(sample);
  if (trusted && stack.end == SampledStack::End::unknown) whole = ends_at_entry_point(sample);
  if (!copied && !stack.slice.empty()) add_linked_caller(sample);
  if (!whole || copied) uploader_.refresh(sample);
  return whole;
}

// The module walks by what we told it a moment ago, and the process may have mapped other code
// since. The first frame in such code is still true, but the step from it to its caller is not.
bool StackWalker::keep_trusted_frames(const Sample& sample) {
  const SampledStack& stack = *sample.stack;
  const process::Process* process = attribution_.process_of(sample);
  const StackUploader::Upload* upload = stack.generation != 0 ? uploader_.upload_of(sample) : nullptr;
  if (upload != nullptr && process != nullptr && upload->space == process->generation) {
    frames_ = stack.user;
    return true;
  }
  for (const std::uint64_t address : stack.user) {
    const CodeLocation location = attribution_.locate(sample, address, Mode::user);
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
  if (!unwinding.known) return std::nullopt;
  return unwind::Code{unwinding.table.get(), location.offset};
}

bool StackWalker::walk_slice(const Sample& sample) {
  const std::span<const std::byte> slice = sample.stack->slice;
  pmcs_registers registers{};
  std::memcpy(&registers, slice.data(), sizeof registers);
  const auto find = [&](std::uint64_t address) {
    return code_at(sample, attribution_.locate(sample, address, Mode::user));
  };
  return unwind::walk(registers, slice.subspan(sizeof registers), find, depth_, frames_) == PMCS_END_WHOLE;
}

// On arm64, a chain of frame pointers comes with the registers at its start.
void StackWalker::add_linked_caller(const Sample& sample) {
  pmcs_registers registers{};
  std::memcpy(&registers, sample.stack->slice.data(), sizeof registers);
  const std::optional<unwind::Code> code =
      code_at(sample, attribution_.locate(sample, frames_.front(), Mode::user));
  if (!code || (registers.known & PMCS_REGISTER_BIT(PMCS_ARM64_LINK)) == 0 ||
      !unwind::link_holds_caller(*code, registers.value[PMCS_ARM64_SP], registers.value[PMCS_ARM64_FP]))
    return;
  const std::uint64_t caller = (registers.value[PMCS_ARM64_LINK] & ~registers.signature_mask) - 1;
  if (attribution_.locate(sample, caller, Mode::user).image) frames_.insert(frames_.begin() + 1, caller);
}

// perf does not say why its chain of frame pointers ended. Code that has a table says whether it
// is the outermost. Code that has none (Go's, say) keeps its frame pointers to the very end.
bool StackWalker::ends_at_entry_point(const Sample& sample) {
  const std::optional<unwind::Code> code =
      code_at(sample, attribution_.locate(sample, frames_.back(), Mode::user));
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
}

}  // namespace pmc::collect
