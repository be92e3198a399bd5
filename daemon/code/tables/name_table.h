// SPDX-License-Identifier: GPL-2.0-or-later
// The functions of one file, as a worker hands them over. Any bytes are safe to read as such a table.
//
// It has five parts: a pool of NUL-ended names; sorted, disjoint SymbolRanges of link-time addresses; the
// loaded Segments; the reason why some code may have no name; and a NameTableTrailer.
#pragma once

#include <string>
#include <vector>

#include "base/model/frame.h"
#include "code/tables/layout.h"
#include "code/tables/symbol_table.h"

namespace pmc::symbols {

/// Set in the `name` of a range that is a stub, which jumps to the function of that name.
inline constexpr std::uint32_t kStubBit = 1U << 31U;
/// Set in that of a body which the linker has made of several functions.
inline constexpr std::uint32_t kSharedBit = 1U << 30U;
inline constexpr std::uint32_t kNameBits = kSharedBit - 1;

struct NameTableTrailer {
  std::uint32_t pool_size = 0;
  std::uint32_t range_count = 0;
  std::uint32_t segment_count = 0;
  std::uint32_t reason_size = 0;
  std::uint32_t stripped = 0;
};

/// "cause; remedy", for the text of a BadFile.
std::string explain_damage(const std::string& damage);

/// Immutable, so threads may share it.
class NameTable {
 public:
  /// Throws BadFile unless the parts add up.
  NameTable(const Bytes& table, std::string module_name);

  /// The function around a file offset, with `module` left 0 and the name not yet demangled. One without a
  /// name is called `module_name+0xSTART`, where START is its link-time address. `known_address` is as in
  /// code::Lookup.
  [[nodiscard]] Function function_at(std::uint64_t offset, std::uint64_t known_address = 0) const;
  /// The same for many offsets. If they rise, they share most of their reads through `ranges`.
  [[nodiscard]] Function function_at(std::uint64_t offset, std::uint64_t known_address,
                                     ReadBuffer& ranges) const;
  [[nodiscard]] ReadBuffer ranges() const { return ReadBuffer(ranges_); }

  /// No full symbol table was found.
  [[nodiscard]] bool stripped() const { return stripped_; }
  /// Why some of its code may have no name, and the remedy.
  [[nodiscard]] const std::string& unnamed_reason() const { return unnamed_reason_; }

  [[nodiscard]] std::uint64_t memory() const;
  /// -1 if the table is in memory.
  [[nodiscard]] int scratch_file() const { return pool_.fd(); }
  [[nodiscard]] std::uint64_t scratch_bytes() const { return scratch_file() < 0 ? 0 : size_; }

 private:
  [[nodiscard]] std::uint64_t start_of(std::uint64_t index) const;
  [[nodiscard]] SymbolRange last_range_up_to(std::uint64_t address, ReadBuffer& ranges) const;
  [[nodiscard]] std::string name_of(const SymbolRange& range) const;

  std::string module_name_;
  std::uint64_t size_ = 0;
  Bytes pool_;
  Bytes ranges_;
  /// The start of every `stride_`th range, which saves most reads of a search.
  std::vector<std::uint64_t> index_;
  std::uint64_t stride_ = 0;
  Layout layout_;
  bool stripped_ = true;
  std::string unnamed_reason_;
};

}  // namespace pmc::symbols
