// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/lines/line_rows.h"

#include <dwarf.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/byte_cursor.h"

namespace pmc::lines {

class LineRows::Program {
 public:
  Program(std::string_view section, std::uint64_t offset) : code_(section) {
    code_.take_bytes(offset);
    std::uint64_t length = code_.take<std::uint32_t>();
    const bool long_form = length == UINT32_MAX;
    if (long_form) length = code_.take<std::uint64_t>();
    code_ = ByteCursor(code_.take_bytes(length));
    const auto version = code_.take<std::uint16_t>();
    if (version >= 5) code_.take_bytes(2);
    ByteCursor header(code_.take_bytes(code_.take_word(long_form)));
    instruction_bytes_ = header.take_byte();
    header.take_bytes(version >= 4 ? 2 : 1);
    line_base_ = static_cast<std::int8_t>(header.take_byte());
    line_range_ = header.take_byte();
    first_special_ = header.take_byte();
    operand_counts_ = header.take_text(first_special_ - 1);
    if (!header.ok() || version < 2 || version > 5 || line_range_ == 0) code_ = ByteCursor();
  }

  std::optional<Sequence> next() {
    for (row_ = {0, 1, 1}; code_.ok() && !code_.at_end();) {
      const std::uint8_t opcode = code_.take_byte();
      if (opcode >= first_special_) {
        advance((opcode - first_special_) / line_range_);
        row_.line += line_base_ + (opcode - first_special_) % line_range_;
        add_row();
      } else if (opcode != 0) {
        run_standard(opcode);
      } else if (run_extended()) {
        return Sequence{row_.address, std::exchange(rows_, {})};
      }
    }
    return std::nullopt;
  }

 private:
  void advance(std::uint64_t instructions) { row_.address += instructions * instruction_bytes_; }

  /// Of several rows for one address, the last holds.
  void add_row() {
    if (rows_.empty() || row_.address > rows_.back().address) rows_.emplace_back();
    if (row_.address >= rows_.back().address) rows_.back() = row_;
  }

  void run_standard(std::uint8_t opcode) {
    switch (opcode) {
      case DW_LNS_copy:
        return add_row();
      case DW_LNS_advance_pc:
        return advance(code_.take_uleb());
      case DW_LNS_const_add_pc:
        return advance((255 - first_special_) / line_range_);
      case DW_LNS_fixed_advance_pc:
        row_.address += code_.take<std::uint16_t>();
        return;
      case DW_LNS_advance_line:
        row_.line += static_cast<std::uint32_t>(code_.take_sleb());
        return;
      case DW_LNS_set_file:
        row_.file = static_cast<std::uint32_t>(code_.take_uleb());
        return;
      default:
        for (auto left = static_cast<unsigned char>(operand_counts_[opcode - 1]); left > 0; --left)
          code_.take_uleb();
    }
  }

  /// Returns whether it ends a sequence.
  bool run_extended() {
    ByteCursor operands(code_.take_bytes(code_.take_uleb()));
    const std::uint8_t opcode = operands.take_byte();
    if (opcode == DW_LNE_set_address) row_.address = operands.take_word(operands.left() == 8);
    return opcode == DW_LNE_end_sequence;
  }

  ByteCursor code_;
  int instruction_bytes_ = 1;
  int line_base_ = 0;
  int line_range_ = 1;
  int first_special_ = 0;
  std::string_view operand_counts_;
  Row row_;
  std::vector<Row> rows_;
};

LineRows::LineRows(std::string_view section, std::uint64_t offset,
                   const std::function<bool(std::uint64_t)>& is_code) {
  Program program(section, offset);
  while (std::optional<Sequence> sequence = program.next()) {
    if (!sequence->rows.empty() && sequence->end > sequence->rows.front().address &&
        is_code(sequence->rows.front().address))
      sequences_.push_back(*std::move(sequence));
  }
  // Of sequences that claim the same code, the linker kept the first.
  const auto start = [](const Sequence& sequence) { return sequence.rows.front().address; };
  std::ranges::stable_sort(sequences_, {}, start);
  sequences_.erase(std::ranges::unique(sequences_, {}, start).begin(), sequences_.end());
}

const LineRows::Row* LineRows::at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(sequences_, address, {},
                                              [](const Sequence& each) { return each.rows.front().address; });
  if (after == sequences_.begin() || address >= after[-1].end) return nullptr;
  return &std::ranges::upper_bound(after[-1].rows, address, {}, &Row::address)[-1];
}

}  // namespace pmc::lines
