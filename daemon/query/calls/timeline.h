// SPDX-License-Identifier: GPL-2.0-or-later
// A range's stacks, step by step.
#pragma once

#include <vector>

#include "query/calls/stacks.h"

namespace pmc::exports {

/// One stored window, or several if the range has too many to draw.
struct Step {
  WallTime from = INT64_MAX;
  WallTime to = INT64_MIN;
  std::vector<double> seconds;  ///< By event. Over all steps they add up to its active_seconds.
  calls::LeafSums sums;
};

struct Timeline {
  query::Overview overview;
  std::vector<Step> steps;  ///< In the order of time; about `most_steps` at most.
  bool per_run = false;     ///< A comparison goes by its total for each run, and not by its rate.
};

/// Adds the range's stacks to `tree`. Throws Error.
Timeline read_timeline(query::History& history, calls::StackTree& tree, Nanos most_steps);

/// Keeps each event's `most` heaviest stacks, unless that is 0, and sums the rest up in every step.
void keep_heaviest(Timeline& timeline, std::size_t most, calls::StackTree& tree);

}  // namespace pmc::exports
