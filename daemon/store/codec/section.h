// SPDX-License-Identifier: GPL-2.0-or-later
// The container of every blob: tagged sections, each a few columns of numbers, packed by zstd.
// Readers skip the sections and columns that they do not know, so later versions may add both.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_cursor.h"
#include "store/contents.h"

namespace pmc::store {

/// Stored by number: add to it, never renumber.
enum class Tag : std::uint8_t {
  run = 1,
  stats = 2,
  modules = 3,
  functions = 4,
  rows = 5,
  stacks = 6,
  operation_amounts = 7,
  operations = 8,
  packed_functions = 9,
  instruction_amounts = 10,
  instructions = 11,
  rolled_operation_amounts = 12,
  rolled_operations = 13
};

/// Takes a two's complement number, such as the difference of two unsigned ones. Small ones stay small.
inline std::uint64_t zigzag(std::uint64_t value) {
  return value << 1U ^ (0 - (value >> 63U));
}
inline std::uint64_t from_zigzag(std::uint64_t value) {
  return value >> 1U ^ (0 - (value & 1U));
}

/// Numbers of one kind, as LEB128. Keeping kinds apart is what lets them pack well.
class Column {
 public:
  void put(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
    bytes_ += static_cast<char>(value);
  }
  void put_signed(std::uint64_t value) { put(zigzag(value)); }
  void put_text(std::string_view text) {
    put(text.size());
    bytes_ += text;
  }
  void put_bytes(std::string_view bytes) { bytes_ += bytes; }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

[[noreturn]] void throw_damaged(const char* what);

/// Reads a Column back. Throws Damaged rather than pass its end.
class ColumnReader {
 public:
  ColumnReader() : bytes_(std::string_view()) {}
  explicit ColumnReader(std::string_view bytes) : bytes_(bytes) {}

  std::uint64_t get() {
    const std::uint64_t value = bytes_.take_uleb();
    if (!bytes_.ok()) throw_damaged("a number is cut short");
    return value;
  }
  std::uint64_t get_signed() { return from_zigzag(get()); }
  std::uint32_t get32() { return static_cast<std::uint32_t>(get()); }
  std::uint8_t get8() { return static_cast<std::uint8_t>(get()); }
  std::string_view get_bytes(std::uint64_t size);
  std::string_view get_text() { return get_bytes(get()); }
  [[nodiscard]] bool at_end() const { return bytes_.at_end(); }
  [[nodiscard]] std::size_t left() const { return bytes_.left(); }

 private:
  ByteCursor bytes_;
};

/// Writes a value to a Column, or reads it from a ColumnReader. So one function can lay out both directions.
template <typename T>
void transfer(Column& column, const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    column.put_text(value);
  } else if constexpr (std::is_same_v<T, Losses>) {
    column.put(value.size());
    for (const std::uint64_t lost : value) column.put(lost);
  } else if constexpr (std::is_signed_v<T>) {
    column.put_signed(std::bit_cast<std::uint64_t>(value));
  } else {
    column.put(static_cast<std::uint64_t>(value));
  }
}

template <typename T>
void transfer(ColumnReader& column, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = column.get_text();
  } else if constexpr (std::is_same_v<T, Losses>) {
    const std::uint64_t reasons = column.get();
    for (std::uint64_t reason = 0; reason < reasons; ++reason) known_loss(value, reason) += column.get();
  } else if constexpr (std::is_signed_v<T>) {
    value = std::bit_cast<T>(column.get_signed());
  } else {
    value = static_cast<T>(column.get());
  }
}

/// Returns `index`, or throws Damaged if it is not below `size`.
inline std::uint32_t checked_index(std::uint64_t index, std::size_t size) {
  if (index >= size) throw_damaged("an index is out of range");
  return static_cast<std::uint32_t>(index);
}

/// Whether a blob has the section, without unpacking it. Throws Damaged.
bool has_section(std::string_view blob, Tag tag);

void add_section(std::string& blob, Tag tag, std::span<const Column> columns);

/// One section, unpacked. Its readers point into it.
class Section : NonCopyable {
 public:
  /// Throws Damaged.
  Section(std::string_view blob, Tag tag);
  ~Section() = default;

  [[nodiscard]] bool found() const { return !bytes_.empty(); }
  /// Throws Damaged if the blob has no such section.
  void require() const;
  /// A column that was not written is empty.
  [[nodiscard]] ColumnReader column(std::size_t index) const;
  template <std::size_t kCount>
  [[nodiscard]] std::array<ColumnReader, kCount> columns() const {
    std::array<ColumnReader, kCount> readers;
    for (std::size_t index = 0; index < kCount; ++index) readers[index] = column(index);
    return readers;
  }

 private:
  void find_columns(bool laid_out);

  std::string bytes_;
  std::vector<std::string> restored_;  ///< The columns that had a layout.
  std::vector<std::string_view> columns_;
};

}  // namespace pmc::store
