// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/frame_program.h"

#include <dwarf.h>

#include <algorithm>
#include <optional>

#include "symbolizer/cfi/frame_state.h"

namespace pmc::unwind {
namespace {

constexpr size_t kMaxRemembered = 64;
constexpr uint8_t kOperandBits = 0x3f;
constexpr uint8_t kNegateWithPc = 0x2c;  // DW_CFA_AARCH64_negate_ra_state_with_pc

class Interpreter {
 public:
  Interpreter(const Fde& function, TableBuilder& table)
      : cie_(*function.cie),
        table_(table),
        begin_(function.offset),
        here_(begin_),
        end_(here_ + function.size) {}

  void run_all(std::span<const uint8_t> program) {
    save(cie_.return_column, {});
    bool sound = run(cie_.program);
    initial_ = state_;
    sound = sound && run(program);
    if (!sound) state_ = {};
    emit_until(end_);
  }

 private:
  bool run(std::span<const uint8_t> program) {
    reader_ = ByteCursor(std::as_bytes(program));
    while (!reader_.at_end() && here_ < end_) {
      const uint8_t code = reader_.take_byte();
      if (!run_short(code) && !run_advance(code) && !run_frame(code) && !run_register(code) &&
          !run_other(code))
        return false;
    }
    return reader_.ok();
  }

  /// The instructions that hold an operand in their own byte.
  bool run_short(uint8_t code) {
    const uint8_t operand = code & kOperandBits;
    switch (code & ~kOperandBits) {
      case DW_CFA_advance_loc:
        advance(operand);
        return true;
      case DW_CFA_offset:
        save_at_frame(operand, reader_.take_uleb());
        return true;
      case DW_CFA_restore:
        restore(operand);
        return true;
      default:
        return false;
    }
  }

  bool run_advance(uint8_t code) {
    if (code == DW_CFA_advance_loc1) {
      advance(reader_.take<uint8_t>());
    } else if (code == DW_CFA_advance_loc2) {
      advance(reader_.take<uint16_t>());
    } else if (code == DW_CFA_advance_loc4) {
      advance(reader_.take<uint32_t>());
    } else {
      return false;
    }
    return true;
  }

  bool run_frame(uint8_t code) {
    FrameAddress& address = state_.address;
    switch (code) {
      case DW_CFA_def_cfa:
        address = {FrameAddress::Form::direct, reader_.take_uleb(),
                   static_cast<int64_t>(reader_.take_uleb())};
        return true;
      case DW_CFA_def_cfa_sf:
        address = {FrameAddress::Form::direct, reader_.take_uleb(), scaled(reader_.take_sleb())};
        return true;
      case DW_CFA_def_cfa_expression:
        address = decode_frame_expression(reader_.take_block());
        return true;
      case DW_CFA_def_cfa_register:
        address.base = reader_.take_uleb();
        break;
      case DW_CFA_def_cfa_offset:
        address.offset = static_cast<int64_t>(reader_.take_uleb());
        break;
      case DW_CFA_def_cfa_offset_sf:
        address.offset = scaled(reader_.take_sleb());
        break;
      default:
        return false;
    }
    // Changing one half has no meaning after an expression.
    if (address.form != FrameAddress::Form::direct) address = {};
    return true;
  }

  bool run_register(uint8_t code) {
    const ByteCursor before = reader_;
    const uint64_t column = reader_.take_uleb();
    switch (code) {
      case DW_CFA_offset_extended:
        save_at_frame(column, reader_.take_uleb());
        return true;
      case DW_CFA_offset_extended_sf:
        save_at_frame(column, reader_.take_sleb());
        return true;
      case DW_CFA_GNU_negative_offset_extended:
        save_at_frame(column, -reader_.take_uleb());
        return true;
      case DW_CFA_register:
        save(column, make_saved(PMCS_SAVED_IN_BASE, reader_.take_uleb(), 0));
        return true;
      case DW_CFA_expression:
        save(column, decode_saved_expression(reader_.take_block()));
        return true;
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        // That the caller's stack pointer is the frame's address goes without saying.
        save(column, reader_.take_uleb() == 0 && column == cie_.machine.sp ? pmcs_saved{} : kLostRegister);
        return true;
      case DW_CFA_val_expression:
        reader_.take_block();
        save(column, kLostRegister);
        return true;
      case DW_CFA_undefined:
        save(column, kLostRegister);
        state_.is_outermost |= column == cie_.return_column;
        return true;
      case DW_CFA_same_value:
        save(column, {});
        return true;
      case DW_CFA_restore_extended:
        restore(column);
        return true;
      default:
        reader_ = before;
        return false;
    }
  }

  bool run_other(uint8_t code) {
    if (code == DW_CFA_remember_state && remembered_.size() < kMaxRemembered) {
      remembered_.push_back(state_);
    } else if (code == DW_CFA_restore_state && !remembered_.empty()) {
      state_ = remembered_.back();
      remembered_.pop_back();
    } else if (code == DW_CFA_GNU_args_size) {
      reader_.take_uleb();
    } else {
      // Whether a return address is signed does not matter: the walk strips them all.
      return code == DW_CFA_nop ||
             (cie_.machine.is_arm64() && (code == DW_CFA_AARCH64_negate_ra_state || code == kNegateWithPc));
    }
    return true;
  }

  /// Wraps, rather than overflows, on nonsense.
  [[nodiscard]] int64_t scaled(uint64_t count) const {
    return static_cast<int64_t>(count * static_cast<uint64_t>(cie_.data_factor));
  }

  void save_at_frame(uint64_t column, uint64_t count) {
    save(column, make_saved(PMCS_SAVED_AT_FRAME, 0, scaled(count)));
  }

  void save(uint64_t column, pmcs_saved saved) {
    if (column == cie_.return_column) {
      const bool in_link = saved.how == PMCS_SAVED_UNCHANGED && cie_.machine.is_arm64();
      state_.pc = in_link ? make_saved(PMCS_SAVED_IN_BASE, column, 0) : saved;
      state_.is_outermost = false;
    } else if (column == cie_.machine.fp) {
      state_.fp = saved;
    } else if (column == cie_.machine.base) {
      state_.base = saved;
    } else if (column == cie_.machine.sp) {
      state_.switches_stacks = saved.how != PMCS_SAVED_UNCHANGED;
    }
  }

  void restore(uint64_t column) {
    if (column == cie_.return_column) {
      state_.pc = initial_.pc;
      state_.is_outermost = initial_.is_outermost;
    } else if (column == cie_.machine.fp) {
      state_.fp = initial_.fp;
    } else if (column == cie_.machine.base) {
      state_.base = initial_.base;
    } else if (column == cie_.machine.sp) {
      state_.switches_stacks = initial_.switches_stacks;
    }
  }

  void advance(uint64_t count) { emit_until(here_ + std::min(count * cie_.code_factor, end_ - here_)); }

  void emit_until(uint64_t until) {
    // Lazy binding on arm64 shows its sign one instruction late, so a first row that short awaits the next.
    if (first_row_) {
      if (lacks_words_of_plt(state_)) first_row_->pc = state_.pc;
      table_.add(begin_, here_, make_rule(*first_row_, cie_.is_signal_frame, cie_.machine));
      first_row_.reset();
    } else if (cie_.machine.is_arm64() && here_ == begin_ && until == begin_ + sizeof(uint32_t) &&
               until < end_) {
      first_row_ = state_;
      here_ = until;
      return;
    }
    const pmcs_unwind_rule rule = make_rule(state_, cie_.is_signal_frame, cie_.machine);
    if (state_.address.form == FrameAddress::Form::plt && rule.kind == PMCS_FRAME_DIRECT) {
      emit_stubs(until, rule);
    } else {
      table_.add(here_, until, rule);
    }
    here_ = until;
  }

  /// Spelling out each stub keeps the PLT's expression out of the step.
  void emit_stubs(uint64_t until, const pmcs_unwind_rule& before_push) {
    pmcs_unwind_rule after_push = before_push;
    after_push.offset = static_cast<int32_t>(before_push.offset + int64_t{sizeof(uint64_t)});
    for (uint64_t at = std::max(here_, table_.covered()); at < until; at = table_.covered()) {
      const uint64_t stub = at - at % kPltStubBytes;
      table_.add(at, std::min(until, stub + state_.address.extra), before_push);
      table_.add(at, std::min(until, stub + kPltStubBytes), after_push);
      if (table_.covered() <= at) break;  // beyond what a table can hold
    }
  }

  const Cie& cie_;
  TableBuilder& table_;
  uint64_t begin_;
  uint64_t here_;
  uint64_t end_;
  ByteCursor reader_;
  FrameState state_;
  FrameState initial_;
  std::optional<FrameState> first_row_;
  std::vector<FrameState> remembered_;
};

}  // namespace

void run_frame_program(const Fde& function, TableBuilder& table) {
  Interpreter(function, table).run_all({function.program, function.program_size});
}

}  // namespace pmc::unwind
