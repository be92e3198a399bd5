// SPDX-License-Identifier: GPL-2.0-or-later
// The container of every blob: tagged sections, each a few columns of numbers, packed by zstd.
// Readers skip the sections and columns that they do not know, so later versions may add both.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/contents.h"
#include "base/byte_cursor.h"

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
  operations = 8
};

/// Numbers of one kind, as LEB128. Keeping kinds apart is what lets them pack well.
class Column {
 public:
  void put(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
    bytes_ += static_cast<char>(value);
  }
  /// Takes a two's complement number, such as the difference of two unsigned ones.
  void put_signed(std::uint64_t value) { put(value << 1U ^ (0 - (value >> 63U))); }
  void put_time(Nanos value) { put_signed(static_cast<std::uint64_t>(value)); }
  void put_text(std::string_view text) {
    put(text.size());
    bytes_ += text;
  }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

[[noreturn]] void throw_damaged(const char* what);

/// Reads a Column back. Throws Damaged rather than pass its end.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : bytes_(bytes) {}

  std::uint64_t get() {
    const std::uint64_t value = bytes_.take_uleb();
    if (!bytes_.ok()) throw_damaged("a number is cut short");
    return value;
  }
  std::uint64_t get_signed() {
    const std::uint64_t value = get();
    return value >> 1U ^ (0 - (value & 1U));
  }
  Nanos get_time() { return static_cast<Nanos>(get_signed()); }
  std::uint32_t get32() { return static_cast<std::uint32_t>(get()); }
  std::uint8_t get8() { return static_cast<std::uint8_t>(get()); }
  std::string_view get_bytes(std::uint64_t size);
  std::string_view get_text() { return get_bytes(get()); }
  [[nodiscard]] bool at_end() const { return bytes_.at_end(); }
  [[nodiscard]] std::size_t left() const { return bytes_.left(); }

 private:
  ByteCursor bytes_;
};

/// Returns `index`, or throws Damaged if it is not below `size`.
inline std::uint32_t checked_index(std::uint64_t index, std::size_t size) {
  if (index >= size) throw_damaged("an index is out of range");
  return static_cast<std::uint32_t>(index);
}

void add_section(std::string& blob, Tag tag, std::span<const Column> columns);

/// One section, unpacked. Its cursors point into it.
class Section {
 public:
  /// Throws Damaged.
  Section(std::string_view blob, Tag tag);
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;
  ~Section() = default;

  [[nodiscard]] bool found() const { return !bytes_.empty(); }
  /// Throws Damaged if the blob has no such section.
  void require() const;
  /// A column that was not written is empty.
  [[nodiscard]] Cursor column(std::size_t index) const;

 private:
  std::string bytes_;
  std::vector<std::string_view> columns_;
};

}  // namespace pmc::store
