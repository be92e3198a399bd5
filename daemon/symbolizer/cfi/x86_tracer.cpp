// SPDX-License-Identifier: GPL-2.0-or-later
// What x86-64's instructions do to a frame.
#include <Zydis/Zydis.h>

#include <array>
#include <utility>

#include "symbolizer/cfi/flow_tracer.h"
#include "symbolizer/cfi/frame_state.h"

namespace pmc::unwind {
namespace {

constexpr int64_t kWord = 8;
constexpr int kNoRegister = -1;

/// The DWARF number of the 64-bit register of which this is a part.
int dwarf_number(ZydisRegister part) {
  constexpr std::array kNumbers{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
  return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? kNumbers.at(whole - ZYDIS_REGISTER_RAX)
                                                                    : kNoRegister;
}

/// Places in it are depths: distances below the return address.
struct X86Frame {
  static constexpr int64_t kUnchanged = 0;
  static constexpr int64_t kOverwritten = -1;
  /// A register, or a word in a realigned frame, that holds a place.
  struct Copy {
    int64_t holder = 0;  ///< The register's number, or the word's offset from the stack pointer.
    int64_t depth = 0;
    bool operator==(const Copy&) const = default;
  };

  std::optional<int64_t> sp = 0;
  std::optional<int64_t> fp;  ///< If rbp holds a place.
  std::optional<Copy> in_register;
  std::optional<Copy> in_memory;
  int64_t saved_fp = kUnchanged;
  int64_t saved_base = kUnchanged;

  [[nodiscard]] std::optional<int64_t> depth() const { return sp; }
  [[nodiscard]] bool has_record() const { return saved_fp == kWord && fp == kWord; }
  bool operator==(const X86Frame&) const = default;

  [[nodiscard]] std::optional<int64_t> place_in(int number) const {
    if (number == PMCS_X86_SP) return sp;
    if (number == PMCS_X86_FP) return fp;
    return in_register && in_register->holder == number ? std::optional(in_register->depth) : std::nullopt;
  }
  int64_t* slot_of(int number) {
    return number == PMCS_X86_FP ? &saved_fp : number == PMCS_X86_RBX ? &saved_base : nullptr;
  }

  void move_sp(int64_t by) {
    if (sp) *sp -= by;
    if (in_memory) in_memory->holder -= by;
  }

  void set(int number, std::optional<int64_t> place) {
    if (int64_t* slot = slot_of(number); slot != nullptr && *slot == kUnchanged) *slot = kOverwritten;
    if (number == PMCS_X86_SP) {
      sp = place;
      in_memory.reset();
    } else if (number == PMCS_X86_FP) {
      fp = place;
    } else if (place && (place == sp || !in_register || in_register->holder == number)) {
      in_register = {number,
                     *place};  // Of several copies, one of the stack pointer is likeliest to restore it.
    } else if (in_register && in_register->holder == number) {
      in_register.reset();
    }
  }

  /// `offset` is from the stack pointer, if the word is addressed by that.
  void store(int number, std::optional<int64_t> place, std::optional<int64_t> offset) {
    if (int64_t* slot = slot_of(number); slot != nullptr && *slot == kUnchanged && place > 0) *slot = *place;
    if (const auto value = place_in(number); value && offset && !sp && !in_memory)
      in_memory = {*offset, *value};
  }

  void load(int number, std::optional<int64_t> place, std::optional<int64_t> offset) {
    int64_t* slot = slot_of(number);
    const bool restores = slot != nullptr && *slot > 0 && place == *slot;
    set(number, in_memory && offset == in_memory->holder ? std::optional(in_memory->depth) : std::nullopt);
    if (restores) *slot = kUnchanged;
  }
};

class X86Reader {
 public:
  using Frame = X86Frame;
  static constexpr uint32_t kAlignment = 1;

  X86Reader() { ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64); }

  TracedStep<Frame> step(std::span<const uint8_t> bytes, const Frame& frame) {
    // Zeros fill gaps and tables, and are never meant as an addition.
    if (bytes.size() >= 2 && bytes[0] == 0 && bytes[1] == 0) return {};
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&decoder_, bytes.data(), bytes.size(), &instruction_, operands_.data())))
      return {};
    const ZydisMnemonic name = instruction_.mnemonic;
    TracedStep<Frame> step{
        .length = instruction_.length,
        .pads = name == ZYDIS_MNEMONIC_NOP,
        .traps = name == ZYDIS_MNEMONIC_INT3 || name == ZYDIS_MNEMONIC_HLT || name == ZYDIS_MNEMONIC_UD2 ||
                 name == ZYDIS_MNEMONIC_UD1,
        .opens_frame = name == ZYDIS_MNEMONIC_ENDBR64 ||
                       (name == ZYDIS_MNEMONIC_PUSH && register_of(operands_[0]) != kNoRegister),
        .after = frame};
    const bool is_relative =
        operands_[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands_[0].imm.is_relative != 0;
    if (instruction_.operand_count_visible > 0 && is_relative)
      step.distance = step.length + operands_[0].imm.value.s;
    step.flow = step.traps ? PMCS_FLOW_ELSEWHERE : flow_of(step.distance.has_value());
    if (step.flow == PMCS_FLOW_CALL) {
      if (step.distance == step.length) step.after.move_sp(-kWord);  // It only pushes its own address.
      forget_scratch_register(step.after);
    } else if (step.flow == PMCS_FLOW_ON && !change_by_move(step.after)) {
      change_by_writes(step.after);
    }
    return step;
  }

  /// Whether traps fill the gap before a place.
  static bool follows_filling(std::span<const uint8_t> bytes, uint32_t at) {
    constexpr uint8_t kTrap = 0xcc;
    constexpr uint8_t kTenth = 0xcd;  // A division by 10 multiplies by this and then such bytes.
    uint32_t traps = 0;
    while (traps < std::min(at, 8U) && bytes[at - traps - 1] == kTrap) ++traps;
    return traps >= 3 && bytes[at] != kTrap && (traps == at || bytes[at - traps - 1] != kTenth);
  }

  static pmcs_unwind_rule rule(const Frame& frame) {
    const auto saved = [](int64_t slot) {
      return slot == Frame::kUnchanged ? pmcs_saved{}
             : slot > 0                ? make_saved(PMCS_SAVED_AT_FRAME, 0, -kWord - slot)
                                       : kLostRegister;
    };
    pmcs_unwind_rule rule{.kind = PMCS_FRAME_DIRECT,
                          .base = PMCS_X86_SP,
                          .addend = PMCS_RULE_DERIVED,
                          .caller_pc = make_saved(PMCS_SAVED_AT_FRAME, 0, -kWord),
                          .caller_fp = saved(frame.saved_fp),
                          .caller_base = saved(frame.saved_base)};
    int64_t offset = 0;
    // A pointer into the frame may be moved on in a loop, so one is used only if nothing else is left.
    if (frame.has_record() || (!frame.sp && frame.fp)) {
      rule.base = PMCS_X86_FP;
      offset = kWord + *frame.fp;
    } else if (frame.sp) {
      offset = kWord + *frame.sp;
    } else if (frame.in_memory && std::in_range<int16_t>(kWord + frame.in_memory->depth)) {
      rule.kind = PMCS_FRAME_INDIRECT;
      rule.addend = static_cast<int16_t>(kWord + frame.in_memory->depth);
      offset = frame.in_memory->holder;
    } else if (frame.in_register) {
      rule.base = frame.in_register->holder;
      offset = kWord + frame.in_register->depth;
    } else {
      return {.kind = PMCS_FRAME_UNSUPPORTED};
    }
    if (!std::in_range<int32_t>(offset)) return {.kind = PMCS_FRAME_UNSUPPORTED};
    rule.offset = static_cast<int32_t>(offset);
    return rule;
  }

 private:
  [[nodiscard]] pmcs_flow flow_of(bool is_direct) const {
    switch (instruction_.meta.category) {
      case ZYDIS_CATEGORY_CALL:
        return PMCS_FLOW_CALL;
      case ZYDIS_CATEGORY_RET:
        return PMCS_FLOW_RETURN;
      case ZYDIS_CATEGORY_UNCOND_BR:
        return is_direct ? PMCS_FLOW_JUMP : PMCS_FLOW_ELSEWHERE;
      default:
        return is_direct ? PMCS_FLOW_FORK : PMCS_FLOW_ON;
    }
  }

  static void forget_scratch_register(Frame& frame) {
    constexpr int kFirstSaved = 12;
    if (frame.in_register && frame.in_register->holder != PMCS_X86_RBX &&
        frame.in_register->holder < kFirstSaved)
      frame.in_register.reset();
  }

  /// The number of a whole general register.
  static int register_of(const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.size == 64 ? dwarf_number(operand.reg.value)
                                                                             : kNoRegister;
  }

  struct Address {
    std::optional<int64_t> place;
    std::optional<int64_t> offset;  ///< From the stack pointer.
  };
  static Address address_of(const ZydisDecodedOperand& operand, const Frame& frame) {
    if (operand.mem.index != ZYDIS_REGISTER_NONE) return {};
    const int base = dwarf_number(operand.mem.base);
    const int64_t offset = operand.mem.disp.value;
    const auto place = frame.place_in(base);
    return {place ? std::optional(*place - offset) : std::nullopt,
            base == PMCS_X86_SP ? std::optional(offset) : std::nullopt};
  }

  static void pop(int number, Frame& frame) {
    if (number != kNoRegister) frame.load(number, frame.sp, 0);
    if (number != PMCS_X86_SP) frame.move_sp(kWord);
  }

  /// Returns false unless it is one of the instructions with which frames are made.
  bool change_by_move(Frame& frame) const {
    const int to = instruction_.operand_count_visible > 0 ? register_of(operands_[0]) : kNoRegister;
    if (instruction_.operand_width != 64) return false;
    switch (instruction_.mnemonic) {
      case ZYDIS_MNEMONIC_PUSH:
      case ZYDIS_MNEMONIC_PUSHFQ:
        frame.move_sp(-kWord);
        if (to != kNoRegister && to != PMCS_X86_SP) frame.store(to, frame.sp, 0);
        return true;
      case ZYDIS_MNEMONIC_LEAVE:
        frame.set(PMCS_X86_SP, frame.fp);
        pop(PMCS_X86_FP, frame);
        return true;
      case ZYDIS_MNEMONIC_POP:
      case ZYDIS_MNEMONIC_POPFQ:
        pop(to, frame);
        return true;
      case ZYDIS_MNEMONIC_ADD:
      case ZYDIS_MNEMONIC_SUB:
        if (to == kNoRegister || operands_[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return false;
        add(to, to, (instruction_.mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1) * operands_[1].imm.value.s, frame);
        return true;
      case ZYDIS_MNEMONIC_LEA:
        if (operands_[1].mem.index != ZYDIS_REGISTER_NONE) return false;
        add(to, dwarf_number(operands_[1].mem.base), operands_[1].mem.disp.value, frame);
        return true;
      case ZYDIS_MNEMONIC_MOV:
        return move(to, register_of(operands_[1]), frame);
      default:
        return false;
    }
  }

  static void add(int to, int from, int64_t amount, Frame& frame) {
    if (to == PMCS_X86_SP && from == PMCS_X86_SP) return frame.move_sp(amount);
    const auto place = frame.place_in(from);
    frame.set(to, place ? std::optional(*place - amount) : std::nullopt);
  }

  bool move(int to, int from, Frame& frame) const {
    if (to != kNoRegister && from != kNoRegister) {
      add(to, from, 0, frame);
    } else if (to != kNoRegister && operands_[1].type == ZYDIS_OPERAND_TYPE_MEMORY) {
      const Address source = address_of(operands_[1], frame);
      frame.load(to, source.place, source.offset);
    } else if (from != kNoRegister && operands_[0].type == ZYDIS_OPERAND_TYPE_MEMORY) {
      const Address target = address_of(operands_[0], frame);
      frame.store(from, target.place, target.offset);
    } else {
      return false;
    }
    return true;
  }

  void change_by_writes(Frame& frame) const {
    for (const ZydisDecodedOperand& operand : std::span(operands_).first(instruction_.operand_count)) {
      if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER ||
          (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0)
        continue;
      if (const int number = dwarf_number(operand.reg.value); number != kNoRegister)
        frame.set(number, std::nullopt);
    }
  }

  ZydisDecoder decoder_{};
  ZydisDecodedInstruction instruction_{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands_{};
};

}  // namespace

void trace_x86_frames(const TracedCode& code, const RuleSink& emit) {
  FlowTracer<X86Reader>(code).trace(emit);
}

}  // namespace pmc::unwind
