// SPDX-License-Identifier: GPL-2.0-or-later
// Each event's rate over a range, split among the largest rows of one key.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "query/history.h"
#include "query/keys.h"

namespace pmc::query {

inline constexpr std::size_t kMostTimelineMarkers = 1000;

/// The moments that no bar reaches across, in order: trusted markers, and the starts of runs.
std::vector<WallTime> timeline_cuts(History& history);

/// The start of the step that holds `time`, which is a multiple of `length` or one of the cuts.
inline WallTime step_holding(WallTime time, Nanos length, std::span<const WallTime> cuts) {
  const auto after = std::ranges::upper_bound(cuts, time);
  return std::max(round_down(time, length), after == cuts.begin() ? INT64_MIN : *(after - 1));
}

struct Timeline {
  struct Step {
    WallTime from = INT64_MAX;
    WallTime to = INT64_MIN;
    double seconds = 0;  ///< For which the event was counting.
    std::uint64_t samples = 0;
    std::vector<std::uint64_t> totals;  ///< By series, and last of all other rows.
  };

  Overview overview;      ///< With its markers.
  std::size_t event = 0;  ///< Beyond the overview's if the range does not have it.
  std::vector<Label> series;
  std::vector<Step> steps;
};

/// The index of the event of that name; without a name, of the first that has samples, and of waits only if
/// no other has.
std::size_t event_to_show(const Overview& overview, std::string_view name);

/// `key` must be one that a window's summary knows. Throws Error.
Timeline make_timeline(History& history, const Key& key, std::string_view event, std::size_t most_steps,
                       std::size_t most_series);

}  // namespace pmc::query
