// SPDX-License-Identifier: GPL-2.0-or-later
// Each event's bookkeeping: how long it counted, and what became of the samples that are missing.
#pragma once

#include <optional>
#include <vector>

#include "base/model/record.h"
#include "base/model/window.h"

namespace pmc::aggregate {

/// Calls come in time order.
class SpanTracker {
 public:
  /// Rotation group 0 counts from `start`.
  SpanTracker(const std::vector<Event>& events, Nanos start);

  /// From `time` on `group` counts, or none does.
  void select(Nanos time, std::optional<std::uint32_t> group);

  void add(const Loss& loss);
  void add(const Throttle& throttle);
  void add(const Starvation& starvation);
  void add_late_sample(std::uint16_t event) { spans_.at(event).late += 1; }

  /// The events' spans up to `time`. The next window's begin there.
  std::vector<EventSpan> take(Nanos time);

 private:
  std::vector<std::uint32_t> groups_;
  std::vector<EventSpan> blank_;
  std::vector<EventSpan> spans_;
  std::optional<std::uint32_t> selected_ = 0;
  Nanos since_;
};

}  // namespace pmc::aggregate
