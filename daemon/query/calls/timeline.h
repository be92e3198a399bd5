// SPDX-License-Identifier: GPL-2.0-or-later
// A range's stacks, step by step.
#pragma once

#include <vector>

#include "query/calls/stacks.h"

namespace pmc::query {

/// One stored window, or several if the range has too many to draw.
struct TimeStep {
  WallTime from = INT64_MAX;
  WallTime to = INT64_MIN;
  std::vector<double> seconds;  ///< By event. Over all steps they add up to its active_seconds.
  LeafSums sums;
};

struct Timeline {
  Overview overview;
  std::vector<TimeStep> steps;  ///< In the order of time; about `most_steps` at most.
  bool per_run = false;         ///< A comparison goes by its total for each run, and not by its rate.
};

/// Adds the range's stacks to `tree`. Throws Error.
Timeline read_timeline(History& history, StackTree& tree, Nanos most_steps);

/// Keeps each event's `most` heaviest stacks, unless that is 0, and sums the rest up in every step.
void keep_heaviest(Timeline& timeline, std::size_t most, StackTree& tree);

}  // namespace pmc::query
