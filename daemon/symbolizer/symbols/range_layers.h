// SPDX-License-Identifier: GPL-2.0-or-later
// Decides which name each byte of code gets, where the things that are known of it overlap.
#pragma once

#include <functional>

#include "code/tables/name_table.h"
#include "symbolizer/symbols/range_sorter.h"

namespace pmc::symbols {

/// In the name of a function that goes in: its symbol is weak.
inline constexpr std::uint32_t kWeakBit = kSharedBit;

/// In order of trust.
struct RangeLayers {
  SortedRanges stubs;
  SortedRanges functions;  ///< Symbols with a size.
  SortedRanges labels;     ///< Symbols without one. Each reaches to the end of its section.
  SortedRanges bounds;     ///< Of the functions that have unwind data, without names.
  /// A label names the code up to the next thing that is known to begin. In a stripped file any number of
  /// functions may hide in between, so there it names only what lies within its bounds.
  bool stripped = true;
  /// Whether the first name is the one to show, of two for the same code.
  std::function<bool(std::uint32_t, std::uint32_t)> is_better_alias;
  /// Whether two names of one body are not just aliases. The body then gets kSharedBit.
  std::function<bool(std::uint32_t, std::uint32_t)> are_different;
};

/// Shows `emit` sorted, disjoint ranges. Where one range lies within another of its layer, the inner one
/// wins.
void flatten_layers(RangeLayers layers, const std::function<void(const SymbolRange&)>& emit);

}  // namespace pmc::symbols
