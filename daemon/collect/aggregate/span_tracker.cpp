// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/aggregate/span_tracker.h"

#include <algorithm>
#include <utility>

namespace pmc::aggregate {

SpanTracker::SpanTracker(const std::vector<Event>& events, Nanos start) : since_(start) {
  for (const Event& event : events) {
    groups_.push_back(event.group);
    blank_.push_back({{event.name, event.meaning, event.unit, event.period,
                       event.period == 0 ? event.frequency : 0, event.precise()}});
  }
  spans_ = blank_;
}

void SpanTracker::select(Nanos time, std::optional<std::uint32_t> group) {
  time = std::max(time, since_);
  for (std::size_t event = 0; selected_ && event < groups_.size(); ++event) {
    if (groups_[event] == *selected_ || groups_[event] == kEveryGroup) spans_[event].active += time - since_;
  }
  since_ = time;
  selected_ = group;
}

void SpanTracker::add(const Throttle& throttle) {
  counters(throttle.event).throttled += throttle.duration;
  if (throttle.frequency == 0) return;
  spans_.at(throttle.event).kind.frequency = blank_.at(throttle.event).kind.frequency = throttle.frequency;
}

void SpanTracker::add(const Starvation& starvation) {
  select(starvation.time, selected_);
  Nanos& active = spans_.at(starvation.event).active;
  active -= static_cast<Nanos>(static_cast<double>(active) * std::clamp(starvation.share, 0.0, 1.0));
}

std::vector<EventSpan> SpanTracker::take(Nanos time) {
  select(time, selected_);
  return std::exchange(spans_, blank_);
}

}  // namespace pmc::aggregate
