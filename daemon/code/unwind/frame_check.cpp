// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/frame_check.h"

#include <cstring>

#include "code/unwind/link_register.h"

namespace pmc::unwind {
namespace {

bool is_undescribed(const pmcs_unwind_rule* rule) {
  return rule == nullptr || rule->kind == PMCS_FRAME_UNDESCRIBED;
}

bool is_outermost(const pmcs_unwind_rule* rule) {
  return rule != nullptr && rule->kind == PMCS_FRAME_OUTERMOST;
}

bool hides_caller(const pmcs_unwind_rule* rule) {
  return rule != nullptr && is_undescribed(rule) && (rule->addend & PMCS_RULE_HIDES_CALLER) != 0;
}

/// Compilers describe their code well. An indirect rule is seldom a compiler's.
bool is_certain(const pmcs_unwind_rule* rule) {
  return !is_undescribed(rule) && !pmcs_rule_is_derived(rule) && rule->kind != PMCS_FRAME_INDIRECT;
}

bool keeps_frame_record(const pmcs_unwind_rule& rule) {
  return rule.kind != PMCS_FRAME_SIGNAL && (rule.base == PMCS_REGISTER_FP || pmcs_rule_has_record(&rule));
}

class FrameCheck {
 public:
  FrameCheck(const WalkedStack& stack, const FindFrame& find)
      : stack_(stack), frames_(stack.frames), find_(find) {}

  bool run() {
    if (frames_.empty()) return stack_.whole;
    std::optional<Code> callee = code_of(0);
    size_t index = 0;
    const bool first_is_checked = callee && stack_.registers != nullptr && check_first_step(*callee);
    for (; index + 1 < frames_.size(); ++index) {
      if (is_chained(index) && !(index == 0 && first_is_checked)) {
        if (callee && is_outermost(callee->rule())) return end_at(index);
        if (!callee || (!is_undescribed(callee->rule()) && !keeps_frame_record(*callee->rule())))
          has_gap_ = true;
      }
      if (callee && callee->table != nullptr && !callee->table->calls().by_caller.empty() &&
          hides_caller(callee->rule())) {
        if (add_hidden_caller(index, *callee)) ++index;
      }
      const std::optional<Code> caller = code_of(index + 1);
      if (caller && (!stack_.whole || !caller->may_be_in_call()) && starts_coroutine(*caller)) {
        frames_[index + 1] += 1;
        return end_at(index + 1);
      }
      if (caller && !caller->may_be_in_call() && !is_excused(index, callee, *caller)) {
        frames_.resize(index + 1);
        return false;
      }
      callee = caller;
    }
    if (!is_chained(index) || !callee) return stack_.whole && !has_gap_;
    return (is_undescribed(callee->rule()) ? stack_.whole : is_outermost(callee->rule())) && !has_gap_;
  }

 private:
  std::optional<Code> code_of(size_t index) { return find_(index, frames_[index]); }
  [[nodiscard]] bool is_chained(size_t index) const { return index >= chained_from_; }

  bool end_at(size_t index) {
    frames_.resize(index + 1);
    return !has_gap_;
  }

  void insert(size_t index, uint64_t address) {
    frames_.insert(frames_.begin() + static_cast<std::ptrdiff_t>(index), address);
    if (chained_from_ != WalkedStack::kNeverChained && chained_from_ >= index) ++chained_from_;
  }

  /// A coroutine's first function "returns" to the very start of code that has no caller.
  static bool starts_coroutine(const Code& caller) {
    if (caller.table == nullptr || is_outermost(caller.rule())) return false;
    const pmcs_unwind_rule* next = caller.table->rule_at(caller.file_offset + 1);
    return is_outermost(next) && ((next->addend & PMCS_RULE_RETURNED_TO) != 0 || !caller.may_be_in_call());
  }

  /// Whether a frame that follows no call is true even so.
  [[nodiscard]] bool is_excused(size_t index, const std::optional<Code>& callee, const Code& caller) const {
    const pmcs_unwind_rule* own = caller.rule();
    return is_outermost(own) || (own != nullptr && own->kind == PMCS_FRAME_SIGNAL) ||
           (!is_chained(index) && callee && is_certain(callee->rule()));
  }

  bool add_hidden_caller(size_t index, const Code& code) {
    const auto in_same_file = [&](size_t other,
                                  const std::vector<HiddenCaller>& callers) -> std::optional<uint32_t> {
      const std::optional<Code> neighbour = code_of(other);
      return neighbour && neighbour->table == code.table ? find_hidden(callers, neighbour->file_offset)
                                                         : std::nullopt;
    };
    std::optional<uint32_t> hidden = in_same_file(index + 1, code.table->calls().by_caller);
    if (!hidden && index > 0) hidden = in_same_file(index - 1, code.table->calls().by_callee);
    if (hidden) insert(index + 1, frames_[index] - code.file_offset + *hidden);
    has_gap_ = has_gap_ || !hidden;
    return hidden.has_value();
  }

  [[nodiscard]] std::optional<uint64_t> word_at(uint64_t offset) const {
    const size_t bytes = (stack_.registers->flags & PMCS_REGISTERS_32BIT) != 0 ? 4 : 8;
    uint64_t word = 0;
    if (offset > stack_.top.size() || bytes > stack_.top.size() - offset) return std::nullopt;
    std::memcpy(&word, &stack_.top[offset], bytes);
    return word;
  }

  bool is_return_address(std::optional<uint64_t> word) {
    const std::optional<Code> code = word ? find_(frames_.size(), *word - 1) : std::nullopt;
    return code && code->may_be_in_call();
  }

  /// A leaf, a prologue and an epilogue have no frame record, so a step by the frame pointer passes over
  /// their caller. Returns whether it has dealt with the step.
  bool check_first_step(const Code& code) {
    const pmcs_unwind_rule* rule = code.rule();
    if (is_undescribed(rule)) {
      if (!kThisMachine.is_arm64() && (rule == nullptr || rule->addend == 0)) look_for_missed_caller();
      return true;
    }
    if (!is_chained(0) || rule->kind != PMCS_FRAME_DIRECT) return false;
    const uint64_t sp = stack_.registers->value[PMCS_REGISTER_SP];
    const uint64_t fp = stack_.registers->value[PMCS_REGISTER_FP];
    std::optional<uint64_t> caller;
    if (kThisMachine.is_arm64()) {
      if (!link_holds_caller(code, sp, fp) ||
          (stack_.registers->known & PMCS_REGISTER_BIT(PMCS_ARM64_LINK)) == 0)
        return false;
      caller = stack_.registers->value[PMCS_ARM64_LINK] & ~stack_.registers->signature_mask;
    } else {
      if (rule->base != PMCS_REGISTER_SP || rule->caller_pc.how != PMCS_SAVED_AT_FRAME) return false;
      if (pmcs_rule_has_record(rule) && fp == sp + rule->offset + rule->caller_fp.offset) return true;
      caller = word_at(int64_t{rule->offset} + rule->caller_pc.offset);
    }
    if (caller && find_(frames_.size(), *caller - 1)) {
      insert(1, *caller - 1);
    } else {
      has_gap_ = true;
    }
    return true;
  }

  /// Without a rule, the stack's top is all the evidence. A return address there may also be an old one.
  void look_for_missed_caller() {
    const auto is_missed = [&](std::optional<uint64_t> word) {
      return is_return_address(word) && (frames_.size() < 2 || *word != frames_[1] + 1);
    };
    const bool is_narrow = (stack_.registers->flags & PMCS_REGISTERS_32BIT) != 0;
    const std::optional<uint64_t> second = word_at(is_narrow ? 4 : 8);
    if (word_at(0) == stack_.registers->value[PMCS_REGISTER_FP] && is_missed(second)) {
      insert(1, *second - 1);  // The frame pointer has just been pushed.
    } else if (is_missed(word_at(0))) {
      has_gap_ = true;
    }
  }

  const WalkedStack& stack_;
  std::vector<uint64_t>& frames_;
  const FindFrame& find_;
  size_t chained_from_ = stack_.chained_from;
  bool has_gap_ = false;
};

}  // namespace

bool check_frames(const WalkedStack& stack, const FindFrame& find) {
  return FrameCheck(stack, find).run();
}

}  // namespace pmc::unwind
