// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/user_frames.h"

#include <cstring>

#include "code/unwind/frame_check.h"

namespace pmc::collect {
namespace {

bool check(const SampledStack& stack, unwind::WalkedStack walked, FrameFinder& finder) {
  pmcs_registers registers;
  // The module's slice may begin at a later frame.
  if (stack.slice.size() >= sizeof registers &&
      (stack.end != SampledStack::End::slice || stack.user.empty())) {
    std::memcpy(&registers, stack.slice.data(), sizeof registers);
    walked.registers = &registers;
    walked.top = std::span(stack.slice).subspan(sizeof registers);
  }
  return unwind::check_frames(
      walked, [&finder](std::size_t index, std::uint64_t address) { return finder.code_of(index, address); });
}

/// For a walk that began without the frame pointer, and has ended for lack of a rule or a register. If that
/// is the frame pointer, then no frame so far has saved it, and the kernel's chain goes on from here.
void go_on_by_chain(std::size_t depth, FrameFinder& finder, unwind::Chain& chain,
                    std::vector<std::uint64_t>& frames) {
  if (frames.empty() || chain.frames.empty()) return;
  const std::optional<unwind::Code> code = finder.code_of(frames.size() - 1, frames.back());
  if (!code) return;
  const pmcs_unwind_rule* rule = code->rule();
  const bool needs_it = rule == nullptr || rule->kind == PMCS_FRAME_UNDESCRIBED ||
                        (rule->kind == PMCS_FRAME_DIRECT && rule->base == PMCS_REGISTER_FP);
  if (!needs_it) return;
  chain.joined_at = frames.size();
  for (const std::uint64_t frame : chain.frames.subspan(1)) {
    if (frames.size() >= depth || !finder.is_mapped(frames.size(), frame)) break;
    frames.push_back(frame);
  }
}

bool walk_slice(const SampledStack& stack, std::size_t depth, FrameFinder& finder,
                std::vector<std::uint64_t>& frames) {
  const std::span<const std::byte> slice = stack.slice;
  pmcs_registers registers;
  std::memcpy(&registers, slice.data(), sizeof registers);
  const auto find = [&](std::uint64_t address) { return finder.code_of(frames.size(), address); };
  unwind::Chain chain{stack.chain};
  const pmcs_stack_end end = unwind::walk(registers, slice.subspan(sizeof registers), find, depth, frames,
                                          chain, finder.generated_code());
  if (end == PMCS_END_NO_RULE && (registers.known & PMCS_REGISTER_BIT(PMCS_REGISTER_FP)) == 0)
    go_on_by_chain(depth, finder, chain, frames);
  const bool whole = end == PMCS_END_WHOLE;
  return !finder.is_stuck() &&
         check(stack, {frames, whole, chain.joined_at.value_or(unwind::WalkedStack::kNeverChained)}, finder);
}

}  // namespace

bool find_user_frames(const SampledStack& stack, std::size_t depth, FrameFinder& finder,
                      std::vector<std::uint64_t>& frames) {
  frames = stack.user;
  if (stack.end == SampledStack::End::slice) return walk_slice(stack, depth, finder, frames);
  const bool whole = stack.end == SampledStack::End::whole;
  if (!is_chain(stack)) return check(stack, {frames, whole}, finder);
  // A chain ends where what was taken for a frame pointer was none.
  for (std::size_t index = 1; index < frames.size(); ++index) {
    if (!finder.is_mapped(index, frames[index])) frames.resize(index);
  }
  return check(stack, {frames, whole && frames.size() == stack.user.size(), 0}, finder);
}

}  // namespace pmc::collect
