// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/frame_state.h"

#include <dwarf.h>
#include <pmcsample/stacks.h>

#include <algorithm>
#include <array>
#include <utility>

namespace pmc::unwind {
namespace {

constexpr uint8_t kPcColumn = 16;

/// Reads "a register plus an offset".
FrameAddress read_based(ByteCursor& reader) {
  const uint8_t operation = reader.take_byte();
  if (operation < DW_OP_breg0 || operation > DW_OP_breg31) reader.fail();
  return {FrameAddress::Form::direct, static_cast<uint64_t>(operation - DW_OP_breg0), reader.take_sleb()};
}

/// Matches "+ (((pc & 15) >= N) << 3)", and returns N; or 0.
uint64_t match_plt(ByteCursor cursor) {
  constexpr size_t kThresholdAt = 4;
  std::array<uint8_t, 9> pattern{
      DW_OP_breg0 + kPcColumn, 0, DW_OP_lit15, DW_OP_and, 0, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
  const auto rest = cursor.take<decltype(pattern)>();
  if (!cursor.at_end() || rest[kThresholdAt] <= DW_OP_lit0 || rest[kThresholdAt] > DW_OP_lit15) return 0;
  pattern[kThresholdAt] = rest[kThresholdAt];
  return std::ranges::equal(rest, pattern) ? rest[kThresholdAt] - DW_OP_lit0 : 0;
}

pmcs_frame_kind kind_of(const FrameState& state, bool is_signal_frame, const Machine& machine) {
  const FrameAddress& address = state.address;
  const bool is_indirect = address.form == FrameAddress::Form::indirect;
  if (state.is_outermost) return PMCS_FRAME_OUTERMOST;
  if (address.form == FrameAddress::Form::unsupported || address.base >= machine.general_registers ||
      !std::in_range<int32_t>(address.offset) || !std::in_range<int16_t>(address.extra) ||
      state.pc.how <= PMCS_SAVED_LOST || state.pc.base >= machine.general_registers)
    return PMCS_FRAME_UNSUPPORTED;
  if (is_signal_frame && is_indirect) return PMCS_FRAME_SIGNAL;
  if (state.switches_stacks) return PMCS_FRAME_UNSUPPORTED;
  return is_indirect ? PMCS_FRAME_INDIRECT : PMCS_FRAME_DIRECT;
}

void count_words_of_plt(FrameState& state) {
  constexpr int64_t kPushed = 16;
  state.address.offset += kPushed;
  state.pc = state.address.offset == 0 ? make_saved(PMCS_SAVED_IN_BASE, PMCS_ARM64_LINK, 0)
                                       : make_saved(PMCS_SAVED_AT_FRAME, 0, state.pc.offset - kPushed);
}

}  // namespace

pmcs_saved make_saved(pmcs_saved_how how, uint64_t base, int64_t offset) {
  if (base >= PMCS_REGISTER_COUNT || !std::in_range<int16_t>(offset)) return kLostRegister;
  return {static_cast<uint8_t>(how), static_cast<uint8_t>(base), static_cast<int16_t>(offset)};
}

FrameAddress decode_frame_expression(ByteSpan expression) {
  ByteCursor reader(expression);
  FrameAddress address = read_based(reader);
  if (const uint64_t threshold = match_plt(reader))
    return {FrameAddress::Form::plt, address.base, address.offset, threshold};
  if (!reader.at_end()) {
    if (reader.take_byte() != DW_OP_deref) return {};
    address.form = FrameAddress::Form::indirect;
  }
  if (!reader.at_end()) {
    if (reader.take_byte() != DW_OP_plus_uconst) return {};
    address.extra = reader.take_uleb();
  }
  return reader.at_end() && reader.ok() ? address : FrameAddress{};
}

pmcs_saved decode_saved_expression(ByteSpan expression) {
  ByteCursor reader(expression);
  const FrameAddress place = read_based(reader);
  if (!reader.at_end() || !reader.ok()) return kLostRegister;
  return make_saved(PMCS_SAVED_AT_BASE, place.base, place.offset);
}

bool lacks_words_of_plt(const FrameState& state) {
  return state.address.form == FrameAddress::Form::direct && state.address.base == PMCS_ARM64_SP &&
         std::in_range<int32_t>(state.address.offset) && state.pc.how == PMCS_SAVED_AT_FRAME &&
         state.pc.offset == 8;
}

pmcs_unwind_rule make_rule(FrameState state, bool is_signal_frame, const Machine& machine) {
  if (machine.is_arm64() && lacks_words_of_plt(state)) count_words_of_plt(state);
  const pmcs_frame_kind kind = kind_of(state, is_signal_frame, machine);
  if (kind < PMCS_FRAME_DIRECT) return {.kind = static_cast<uint8_t>(kind)};
  const auto checked = [&](pmcs_saved saved) {
    return saved.base < machine.general_registers ? saved : kLostRegister;
  };
  // A call destroys the caller's link register. Only a signal preserves it.
  const bool base_survives = !machine.is_arm64() || kind == PMCS_FRAME_SIGNAL;
  return {.kind = static_cast<uint8_t>(kind),
          .base = static_cast<uint8_t>(state.address.base),
          .addend = static_cast<int16_t>(kind == PMCS_FRAME_DIRECT ? 0 : state.address.extra),
          .offset = static_cast<int32_t>(state.address.offset),
          .caller_pc = state.pc,
          .caller_fp = checked(state.fp),
          .caller_base = base_survives ? checked(state.base) : kLostRegister};
}

}  // namespace pmc::unwind
