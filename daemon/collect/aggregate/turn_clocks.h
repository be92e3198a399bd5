// SPDX-License-Identifier: GPL-2.0-or-later
// Counts each sample of cycles a second time, in the turn clock of its CPU and its moment.
#pragma once

#include <vector>

#include "base/model/record.h"
#include "collect/tally.h"
#include "events/topdown/turns.h"

namespace pmc::aggregate {

/// Calls come in time order. Without top-down events it does nothing.
class TurnClocks {
 public:
  /// Rotation group 0 counts from `start`.
  TurnClocks(const std::vector<Event>& events, Nanos start);

  /// From `time` on `group` counts.
  void select(Nanos time, std::uint32_t group);

  /// Gives a sample of cycles the number of its clock, which is beyond those of the events.
  void mark(Sample& sample) const;

  /// For a window that ends at `time` and has its events: adds the clocks, and gives cycles their counts
  /// back.
  void finish(Tally& tally, Nanos time);

 private:
  void add_spans(Window& window);
  void share_unsampled(Window& window, const std::vector<double>& sampled) const;

  std::vector<events::topdown::TurnClock> clocks_;
  std::vector<Nanos> in_turn_;  ///< By clock, in the open window.
  std::size_t first_;           ///< The first clock's number.
  std::uint32_t selected_ = 0;
  Nanos since_;
};

}  // namespace pmc::aggregate
