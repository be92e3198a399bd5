// SPDX-License-Identifier: GPL-2.0-or-later
// When each run and each build was sampled, so that one can be chosen as a side of a comparison.
#pragma once

#include <string>
#include <vector>

#include "query/history.h"

namespace pmc::query {

struct RunPeriod {
  const SelectedRun* run = nullptr;
  WallTime from = INT64_MAX;
  WallTime to = INT64_MIN;
  WindowId last_window = 0;
};

/// Those that have a window in the range, in the order of their starts.
std::vector<RunPeriod> run_periods(History& history);

/// What the last window of each of the latest runs tells, such as the events. It is quick for any range.
Overview glance_at(History& history, const std::vector<RunPeriod>& runs);

struct BuildPeriod {
  std::string module;
  std::string build;
  WallTime from = INT64_MAX;
  WallTime to = INT64_MIN;
  std::uint64_t samples = 0;
};

/// The builds of files, the most sampled first. In a long history their periods are whole hours.
std::vector<BuildPeriod> build_periods(History& history);

}  // namespace pmc::query
