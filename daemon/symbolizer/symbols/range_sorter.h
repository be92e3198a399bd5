// SPDX-License-Identifier: GPL-2.0-or-later
// Sorts any number of ranges in a fixed amount of memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "code/tables/symbol_table.h"

namespace pmc::symbols {

/// What a sequence of ranges shows when it has no more. It starts after all others and holds no address.
inline constexpr SymbolRange kNoMoreRanges{UINT64_MAX, 0};

/// Ranges by their start, then outer ones first, then by their name.
class SortedRanges {
 public:
  SortedRanges() = default;
  /// Merges sorted runs, of which one is in memory.
  SortedRanges(const std::vector<Bytes>& runs, std::vector<SymbolRange> last_run);

  [[nodiscard]] const SymbolRange& front() const {
    return heap_.empty() ? kNoMoreRanges : heap_.front().range;
  }
  [[nodiscard]] bool empty() const { return heap_.empty(); }
  /// Throws BadFile if the scratch file fails.
  SymbolRange take();

 private:
  struct Run {
    Bytes unread;
    std::vector<SymbolRange> buffer;
    std::size_t next = 0;

    SymbolRange take();
  };
  struct Head {
    SymbolRange range;
    std::size_t run = 0;
  };

  std::vector<Run> runs_;
  std::vector<Head> heap_;
};

/// Holds 2 MiB of ranges, and sends each such run to scratch, sorted.
class RangeSorter {
 public:
  /// Several sorters may share the scratch.
  explicit RangeSorter(Scratch& runs, std::size_t run_length = 1U << 17U)
      : scratch_(runs), run_length_(run_length) {}

  /// Drops a range that is empty or wraps. Throws BadFile beyond kMostFunctions, or if there is no room.
  void add(std::uint64_t start, std::uint64_t size, std::uint32_t name);
  /// `runs` is the finished scratch.
  SortedRanges sorted(const Bytes& runs) &&;

 private:
  Scratch& scratch_;
  std::size_t run_length_;
  std::vector<std::uint64_t> run_offsets_;
  std::vector<SymbolRange> ranges_;
};

}  // namespace pmc::symbols
