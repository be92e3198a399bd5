// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/arm64_tracer.h"

#include <pmcsample/arm64_code.h>

#include <deque>
#include <optional>

namespace pmc::unwind {
namespace {

constexpr uint32_t kArm64Nop = 0xd503201f;

/// Distances below the frame's address. A register that is not saved has 0.
struct Traced {
  int64_t sp = 0;
  int64_t fp = 0;
  int64_t link = 0;
  bool lost = false;

  bool operator==(const Traced&) const = default;
};

/// Once saved, a register may hold and spill anything: only its first slot counts.
int64_t slot_after(int64_t saved, pmcs_arm64_slot slot, int64_t sp) {
  const int64_t place = sp - slot.offset;
  if (slot.move == PMCS_MOVE_STORE && saved == 0 && place > 0) return place;
  return slot.move == PMCS_MOVE_LOAD && place == saved ? 0 : saved;
}

Traced after(const Traced& before, const pmcs_arm64_effect& effect) {
  const int64_t sp = before.sp - effect.sp_change;
  const bool link_destroyed = effect.flow == PMCS_FLOW_CALL && before.link == 0;
  if (before.lost || effect.sp_lost || sp < 0 || link_destroyed) return {.lost = true};
  return {sp, slot_after(before.fp, effect.fp, before.sp), slot_after(before.link, effect.link, before.sp)};
}

/// Visits each instruction once: in compiled code, every way to it leaves the same frame.
void trace_from(size_t entry, std::span<const uint32_t> code, std::vector<std::optional<Traced>>& states) {
  std::deque<std::pair<size_t, Traced>> pending{{entry, {}}};
  while (!pending.empty()) {
    const auto [at, state] = pending.back();
    pending.pop_back();
    if (at >= code.size() || states[at]) continue;
    states[at] = state;
    const pmcs_arm64_effect effect = pmcs_arm64_decode(code[at]);
    const Traced next = after(state, effect);
    if (effect.flow == PMCS_FLOW_JUMP || effect.flow == PMCS_FLOW_FORK)
      pending.emplace_back(at + effect.distance / 4, next);
    if (effect.flow == PMCS_FLOW_ON || effect.flow == PMCS_FLOW_FORK) pending.emplace_back(at + 1, next);
    // A call may never return, so what follows it is tried last.
    if (effect.flow == PMCS_FLOW_CALL) pending.emplace_front(at + 1, next);
  }
}

void append_leb(std::vector<uint8_t>& program, uint64_t value) {
  for (; value >= 0x80; value >>= 7) program.push_back(value | 0x80);
  program.push_back(value);
}

void append_state(std::vector<uint8_t>& program, const Traced& state) {
  if (state.lost) {
    program.insert(program.end(), {DW_CFA_def_cfa_expression, 0});
    return;
  }
  program.insert(program.end(), {DW_CFA_def_cfa, PMCS_ARM64_SP});
  append_leb(program, state.sp);
  for (const auto& [column, slot] : {std::pair(PMCS_ARM64_FP, state.fp), {PMCS_ARM64_LINK, state.link}}) {
    program.push_back((slot == 0 ? DW_CFA_restore : DW_CFA_offset) | column);
    if (slot != 0) append_leb(program, slot);
  }
}

}  // namespace

std::vector<uint8_t> trace_arm64_frames(std::span<const uint32_t> code) {
  std::vector<std::optional<Traced>> states(code.size());
  for (size_t at = 0; at < code.size(); at++) {
    if (!states[at] && code[at] != kArm64Nop) trace_from(at, code, states);
  }
  std::vector<uint8_t> program;
  Traced last;
  for (const std::optional<Traced>& traced : states) {
    const Traced state = traced.value_or(Traced{});
    if (state != last) append_state(program, state);
    last = state;
    program.push_back(DW_CFA_advance_loc | 1);
  }
  return program;
}

}  // namespace pmc::unwind
