// SPDX-License-Identifier: GPL-2.0-or-later
// The answer to `explain`: why each hot row is as slow as it is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/model/metrics.h"
#include "query/explain/verdict.h"
#include "query/profile.h"

namespace pmc::query {

/// A source line, or an instruction where that is not known.
struct HotLine {
  std::string place;
  std::uint64_t samples = 0;
  Share share;  ///< Of the row's cycles.
};

/// The precisely sampled loads of one line that one level served.
struct SlowLoad {
  std::string place;
  std::string level;
  std::uint64_t loads = 0;
  Share share;  ///< Of the time that the row's loads took; of their number, if none was timed.
  std::optional<double> mean_latency;
};

/// Below this, a reader is told how little of the cycles a verdict speaks of.
inline constexpr double kLeastCovered = 0.9;

struct ExplainedRow {
  std::vector<Label> labels;  ///< By key.
  std::uint64_t samples = 0;  ///< Of cycles.
  Share share;
  Verdict verdict;
  double covered = 1;  ///< The part of its cycles that passed while top-down events were being counted.
  /// The part of all rows' cycles that would go if its stall did. For `work`, that is all of its own.
  std::optional<Estimate> gain;
  std::vector<MetricValue> evidence;
  std::vector<HotLine> lines;
  std::vector<SlowLoad> loads;  ///< Only if it may be bound by memory.
};

struct Explanation {
  Overview overview;
  Keys keys;
  std::string cycles;                 ///< The name of the event that ranks the rows.
  std::vector<std::string> families;  ///< Whose formulas were used. With none, shares are from plain events.
  std::optional<SlotSplit> whole;     ///< Of all rows.
  std::vector<ExplainedRow> rows;     ///< The hottest first.
  std::size_t rows_left_out = 0;
};

}  // namespace pmc::query
