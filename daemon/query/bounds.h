// SPDX-License-Identifier: GPL-2.0-or-later
// Limits for the queries that a daemon runs, whose memory must not grow with the history.
#pragma once

#include <cstddef>
#include <functional>

namespace pmc::query {

/// Under bounds, a scan adds all hits up first and folds the rarest of what does not fit. Its visitor gets
/// them after the last window, so they suit no timeline, and no branches or loads.
struct Bounds {
  /// For the sums, their names, and what an export makes of those. The window at hand comes on top.
  std::size_t bytes = 0;
  bool module_names = false;  ///< Hits are told apart by their module's name, and waits by their process.
  bool one_event = false;     ///< Only the first event that has samples is wanted; waits come last.
  /// Where stacks have to be folded at all, they are folded to about this many; 0 for any number.
  std::size_t stacks = 0;
  std::function<bool()> abandoned;  ///< Asked for each window. If it is true, the scan throws Error.
};

}  // namespace pmc::query
