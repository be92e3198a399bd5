// SPDX-License-Identifier: GPL-2.0-or-later
// The three forms of a code object's table of lines.
#include <algorithm>

#include "code/runtimes/cpython/cpython.h"

namespace pmc::runtimes::cpython {
namespace {

class TableBuilder {
 public:
  explicit TableBuilder(std::uint32_t first_line) : first_line_(first_line), line_(first_line) {}

  void move_line(std::int64_t step) { line_ = static_cast<std::uint32_t>(line_ + step); }
  void add(std::uint32_t bytes, bool has_line = true) {
    const bool is_usable = has_line && line_ >= first_line_ && line_ <= INT32_MAX;
    const std::uint32_t line = is_usable ? line_ : first_line_;
    if (bytes > 0 && (table_.rows.empty() || table_.rows.back().line != line))
      table_.rows.push_back({static_cast<std::uint32_t>(table_.bytes), line});
    table_.bytes += bytes;
  }
  LineTable finish() && { return std::move(table_); }

 private:
  std::uint32_t first_line_;
  std::uint32_t line_;
  LineTable table_;
};

/// Six bits to a byte, the lowest first.
std::uint32_t take_varint(ByteCursor& cursor) {
  constexpr unsigned kContinues = 0x40;
  std::uint32_t value = 0;
  for (unsigned shift = 0; shift < 32; shift += 6) {
    const unsigned byte = cursor.take_byte();
    value |= (byte % kContinues) << shift;
    if ((byte & kContinues) == 0) break;
  }
  return value;
}

std::int64_t take_signed_varint(ByteCursor& cursor) {
  const std::int64_t value = take_varint(cursor);
  return value % 2 != 0 ? -(value / 2) : value / 2;
}

/// From 3.11. An entry has columns too, in as few bytes as its kind allows.
void decode_locations(ByteCursor& cursor, TableBuilder& table) {
  enum Kind : std::uint8_t { kOneLine = 10, kNoColumns = 13, kLong = 14, kNone = 15 };
  while (!cursor.at_end()) {
    const unsigned head = cursor.take_byte();
    const unsigned kind = head >> 3U & 0xFU;
    if (kind == kNoColumns || kind == kLong) table.move_line(take_signed_varint(cursor));
    for (int field = 0; kind == kLong && field < 3; ++field) take_varint(cursor);
    if (kind < kNoColumns) {
      table.move_line(kind < kOneLine ? 0 : kind - kOneLine);
      cursor.take_bytes(kind < kOneLine ? 1 : 2);
    }
    table.add(2 * ((head & 7U) + 1), kind != kNone);
  }
}

}  // namespace

LineTable decode_lines(std::string_view table, std::uint32_t first_line, unsigned minor) {
  TableBuilder builder(first_line);
  ByteCursor cursor(table);
  if (minor >= 11) decode_locations(cursor, builder);
  // Before that, pairs of a length and a step. In 3.9 the step comes after its bytecode, and in 3.10 before.
  while (cursor.left() >= 2) {
    const unsigned bytes = cursor.take_byte();
    const auto step = cursor.take<std::int8_t>();
    const bool has_line = minor == 9 || step != INT8_MIN;
    if (minor == 9) builder.add(bytes);
    if (has_line) builder.move_line(step);
    if (minor != 9) builder.add(bytes, has_line);
  }
  if (minor == 9) builder.add(2);
  return std::move(builder).finish();
}

}  // namespace pmc::runtimes::cpython
