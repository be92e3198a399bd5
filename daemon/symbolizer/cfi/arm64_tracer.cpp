// SPDX-License-Identifier: GPL-2.0-or-later
// What arm64's instructions do to a frame.
#include <utility>

#include "symbolizer/cfi/flow_tracer.h"
#include "symbolizer/cfi/frame_state.h"

namespace pmc::unwind {
namespace {

struct Arm64Reader {
  static constexpr uint32_t kAlignment = 4;
  static constexpr uint32_t kNop = 0xd503201f;
  static constexpr uint32_t kSpFromFp = 0x910003bf;  // mov sp, x29

  /// Distances below the frame's address. A register that is not saved has 0.
  struct Frame {
    std::optional<int64_t> sp = 0;
    int64_t fp = 0;
    int64_t link = 0;
    bool is_record = false;  ///< x29 points to where it is saved.
    bool link_is_lost = false;

    [[nodiscard]] std::optional<int64_t> depth() const { return sp; }
    [[nodiscard]] bool has_record() const { return is_record; }
    bool operator==(const Frame&) const = default;
  };

  /// Once saved, a register may hold and spill anything: only its first slot counts.
  static int64_t slot_after(int64_t saved, pmcs_arm64_slot slot, int64_t sp) {
    const int64_t place = sp - slot.offset;
    if (slot.move == PMCS_MOVE_STORE && saved == 0 && place > 0) return place;
    return slot.move == PMCS_MOVE_LOAD && place == saved ? 0 : saved;
  }

  static Frame after(Frame frame, uint32_t word, const pmcs_arm64_effect& effect) {
    if (effect.flow == PMCS_FLOW_CALL && frame.link == 0) frame.link_is_lost = true;
    if (frame.sp) {
      frame.fp = slot_after(frame.fp, effect.fp, *frame.sp);
      frame.link = slot_after(frame.link, effect.link, *frame.sp);
      const int64_t added = pmcs_arm64_bits(word, 10, 12);
      if (effect.makes_record) frame.is_record = frame.fp != 0 && frame.fp == *frame.sp - added;
      *frame.sp -= effect.sp_change;
    }
    if (effect.sp_lost)
      frame.sp = word == kSpFromFp && frame.is_record ? std::optional(frame.fp) : std::nullopt;
    if (effect.fp.move == PMCS_MOVE_LOAD) frame.is_record = false;
    return frame;
  }

  static TracedStep<Frame> step(std::span<const uint8_t> bytes, const Frame& frame) {
    if (bytes.size() < kAlignment) return {};
    const auto word = ByteCursor(std::as_bytes(bytes)).take<uint32_t>();
    const pmcs_arm64_effect effect = pmcs_arm64_decode(word);
    const bool is_direct =
        effect.flow == PMCS_FLOW_JUMP || effect.flow == PMCS_FLOW_FORK || effect.distance != 0;
    return {.length = kAlignment,
            .flow = effect.flow,
            .distance = is_direct ? std::optional<int64_t>(effect.distance) : std::nullopt,
            .pads = word == kNop,
            .traps = effect.flow == PMCS_FLOW_ELSEWHERE && word >> 24U != 0xd6 && word >> 24U != 0xd7,
            .after = after(frame, word, effect)};
  }

  static bool follows_filling(std::span<const uint8_t> /*bytes*/, uint32_t /*at*/) { return false; }

  static pmcs_unwind_rule rule(const Frame& frame) {
    const int64_t offset = frame.sp.value_or(frame.fp);
    if (frame.link_is_lost || (!frame.sp && !frame.is_record) || !std::in_range<int32_t>(offset))
      return {.kind = PMCS_FRAME_UNSUPPORTED};
    return {.kind = PMCS_FRAME_DIRECT,
            .base = static_cast<uint8_t>(frame.sp ? PMCS_ARM64_SP : PMCS_ARM64_FP),
            .addend = PMCS_RULE_DERIVED,
            .offset = static_cast<int32_t>(offset),
            .caller_pc = frame.link == 0 ? make_saved(PMCS_SAVED_IN_BASE, PMCS_ARM64_LINK, 0)
                                         : make_saved(PMCS_SAVED_AT_FRAME, 0, -frame.link),
            .caller_fp = frame.fp == 0 ? pmcs_saved{} : make_saved(PMCS_SAVED_AT_FRAME, 0, -frame.fp),
            .caller_base = kLostRegister};
  }
};

}  // namespace

void trace_arm64_frames(const TracedCode& code, const RuleSink& emit) {
  FlowTracer<Arm64Reader>(code).trace(emit);
}

}  // namespace pmc::unwind
