// SPDX-License-Identifier: GPL-2.0-or-later
// For how long each event has counted in the open window, and its counters.
#pragma once

#include <vector>

#include "base/model/record.h"
#include "base/model/window.h"

namespace pmc::aggregate {

/// Calls come in time order.
class SpanTracker {
 public:
  /// Rotation group 0 counts from `start`.
  SpanTracker(const std::vector<Event>& events, Nanos start);

  /// From `time` on `group` counts.
  void select(Nanos time, std::uint32_t group);

  void add(const Throttle& throttle);
  /// It applies to the whole of the open window.
  void add(const Starvation& starvation);
  EventCounters& counters(std::uint16_t event) { return spans_.at(event).counters; }
  [[nodiscard]] const std::vector<EventSpan>& open() const { return spans_; }

  /// The events' spans up to `time`. The next window's begin there.
  std::vector<EventSpan> take(Nanos time);

 private:
  std::vector<std::uint32_t> groups_;
  std::vector<EventSpan> spans_;
  std::vector<double> starved_;  ///< The share of the open window that each event has lost.
  std::uint32_t selected_ = 0;
  Nanos since_;
};

}  // namespace pmc::aggregate
