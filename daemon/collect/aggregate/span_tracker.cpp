// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/aggregate/span_tracker.h"

#include <algorithm>
#include <utility>

namespace pmc::aggregate {

SpanTracker::SpanTracker(const std::vector<Event>& events, Nanos start)
    : starved_(events.size()), since_(start) {
  for (const Event& event : events) {
    groups_.push_back(event.group);
    spans_.push_back({{event.name, event.meaning, event.unit, event.period,
                       event.period == 0 ? event.frequency : 0, event.precise()}});
  }
}

void SpanTracker::select(Nanos time, std::uint32_t group) {
  time = std::max(time, since_);
  for (std::size_t event = 0; event < groups_.size(); ++event) {
    if (groups_[event] == selected_ || groups_[event] == kEveryGroup) spans_[event].active += time - since_;
  }
  since_ = time;
  selected_ = group;
}

void SpanTracker::add(const Throttle& throttle) {
  counters(throttle.event).throttled += throttle.duration;
  if (throttle.frequency != 0) spans_.at(throttle.event).kind.frequency = throttle.frequency;
}

void SpanTracker::add(const Starvation& starvation) {
  double& share = starved_.at(starvation.event);
  share += (1 - share) * std::clamp(starvation.share, 0.0, 1.0);
}

std::vector<EventSpan> SpanTracker::take(Nanos time) {
  select(time, selected_);
  std::vector<EventSpan> taken = spans_;
  for (std::size_t event = 0; event < taken.size(); ++event) {
    Nanos& active = taken[event].active;
    active -= static_cast<Nanos>(static_cast<double>(active) * std::exchange(starved_[event], 0));
  }
  for (EventSpan& span : spans_) span = {span.kind};
  return taken;
}

}  // namespace pmc::aggregate
