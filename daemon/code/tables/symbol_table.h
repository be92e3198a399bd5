// SPDX-License-Identifier: GPL-2.0-or-later
// Functions by address, in 16 bytes each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "code/tables/bytes.h"
#include "code/tables/scratch.h"

namespace pmc::symbols {

/// A stretch of code, and where its name lies in a pool of NUL-ended strings.
struct SymbolRange {
  static constexpr std::uint32_t kNameless = UINT32_MAX;

  std::uint64_t start = 0;
  std::uint32_t size = 0;
  std::uint32_t name = kNameless;

  [[nodiscard]] std::uint64_t end() const { return start + size; }
  [[nodiscard]] bool holds(std::uint64_t address) const { return address - start < size; }
};

/// Of a file with more functions than this, the rest get no names.
inline constexpr std::size_t kMostFunctions = 32'000'000;
inline constexpr const char* kTooManyFunctions = "has more than 32,000,000 functions";

/// Appends a range, unless it is empty or wraps.
void add_range(std::vector<SymbolRange>& ranges, std::uint64_t start, std::uint64_t size, std::uint32_t name);

/// The one among sorted, disjoint ranges that holds `address`, or null.
const SymbolRange* find_range(const std::vector<SymbolRange>& ranges, std::uint64_t address);

/// Adds a name to a pool and returns its offset.
std::uint32_t add_name(Scratch& pool, std::string_view name);

/// The kernel's functions, with their ranges in memory.
class SymbolTable {
 public:
  SymbolTable() = default;
  /// The ranges are sorted and disjoint.
  SymbolTable(std::vector<SymbolRange> ranges, Bytes names);

  [[nodiscard]] const SymbolRange* find(std::uint64_t address) const { return find_range(ranges_, address); }
  /// Empty if it has none.
  [[nodiscard]] std::string name_of(const SymbolRange& range) const;

 private:
  std::vector<SymbolRange> ranges_;
  Bytes names_;
};

/// Whether `name` is the one to show, of two for the same code: `malloc` before `__libc_malloc`.
bool is_better_alias(std::string_view name, std::string_view other);

/// Whether two symbols for the same code stand for two functions of the source, as after a linker's folding
/// of identical code. Nothing but their names and binding tells them from aliases, so related names count as
/// those.
bool are_different_functions(std::string_view name, std::string_view other, bool either_is_weak);

}  // namespace pmc::symbols
