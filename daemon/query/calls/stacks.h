// SPDX-License-Identifier: GPL-2.0-or-later
// How much each event counted in each stack of a range, as a whole or step by step.
#pragma once

#include <vector>

#include "query/calls/stack_tree.h"
#include "query/history.h"

namespace pmc::query {

/// A stack that was sampled, and its figures.
struct Leaf {
  std::uint32_t node = 0;
  Amount amount;
};

/// One event in one step.
struct EventStacks {
  double seconds = 0;        ///< Over all steps they add up to the event's active_seconds.
  std::vector<Leaf> leaves;  ///< In the order of their nodes.
};

/// One stored window, or several if the range has too many.
struct TimeStep {
  WallTime from = INT64_MAX;
  WallTime to = INT64_MIN;
  std::vector<EventStacks> events;
};

struct StackProfile {
  Overview overview;
  std::vector<TimeStep> steps;  ///< In the order of time. An empty range has none.
};

/// Adds the range's stacks to `tree`, which then points into the history, and settles it. The result has
/// about `most_steps` steps at most, or for 0 just one, which is quicker. No step reaches across one of
/// the `cuts`, which are in order and may add steps. Throws Error.
StackProfile read_stacks(History& history, StackTree& tree, Nanos most_steps = 0,
                         std::span<const WallTime> cuts = {});

/// Keeps each event's `most` heaviest stacks, unless that is 0. In every step the rest are summed up in the
/// tree's other_stacks().
void keep_heaviest(StackProfile& profile, std::size_t most, StackTree& tree);

}  // namespace pmc::query
