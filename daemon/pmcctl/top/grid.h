// SPDX-License-Identifier: GPL-2.0-or-later
// A snapshot as rows and columns: one column for each event, and one for each derived metric.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "pmcctl/top/snapshot.h"

namespace pmc::top {

enum class By : std::uint8_t { module, function, process, container, wait };
inline constexpr std::array kByNames{"module", "function", "process", "container", "wait"};

/// The row that the user has entered.
struct Within {
  By by = By::module;
  std::string key;
};

struct Cell {
  std::string text = "-";
  double value = -1;  ///< For sorting.
};

struct GridRow {
  std::string key;
  std::string name;    ///< Printable, as is the next.
  std::string module;  ///< Of a function, where they may differ.
  std::vector<Cell> cells;
  bool stall = false;
};

struct Grid {
  std::vector<std::string> titles;
  GridRow all;  ///< The sum of the rows, always as rates.
  std::vector<GridRow> rows;
  std::optional<GridRow> idle_threads;  ///< As a rate, since it is no part of `all`.
};

/// Rows by wait are by process too. An event's cell is its share of the whole, or with `rates` its events a
/// second.
Grid make_grid(const Snapshot& snapshot, By by, const std::optional<Within>& within, bool rates);

/// One function's samples. It has none if the function is no longer in the snapshot.
query::FunctionSamples samples_of_function(const Snapshot& snapshot, const std::string& key,
                                           const std::optional<Within>& within);

}  // namespace pmc::top
