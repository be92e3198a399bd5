// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/browse/timeline.h"

#include <map>
#include <numeric>
#include <set>

#include "query/active_time.h"
#include "query/grouping.h"
#include "query/waits.h"

namespace pmc::query {
namespace {

/// From this length on, a range has enough hours to be drawn by those, which are quicker to read.
constexpr Nanos kShortestByHours = 2 * kDay;

class StepAdder : public Visitor {
 public:
  StepAdder(const Key& key, Nanos length, std::vector<WallTime> cuts)
      : grouping_({&key}, 1, nullptr), length_(length), cuts_(std::move(cuts)) {}

  void begin(const ScannedWindow& window) override {
    grouping_.begin(*window.run, 0);
    open_ = &steps_[step_holding(window.span.middle(), length_, cuts_)];
    open_->from = std::min(open_->from, window.span.from);
    open_->to = std::max(open_->to, window.span.to);
    open_->events.resize(std::max(open_->events.size(), window.active.size()));
    for (std::size_t event = 0; event < window.active.size(); ++event)
      open_->events[event].active.add(*window.run, window.span.from, window.span.to, window.active[event]);
  }

  void hit(const Hit& hit) override {
    if (hit.event >= open_->events.size()) open_->events.resize(hit.event + 1);
    EventSums& sums = open_->events[hit.event];
    const std::size_t row = grouping_.row_of(hit);
    if (row >= sums.totals.size()) sums.totals.resize(row + 1);
    sums.totals[row] += hit.amount.total;
    sums.samples += hit.amount.samples;
  }

  void fill(Timeline& timeline, std::size_t most_series) {
    const std::vector<std::vector<Label>> labels = grouping_.take_labels();
    const std::vector<std::size_t> shown = largest_rows(timeline.event, labels.size(), most_series);
    for (const std::size_t row : shown) timeline.series.push_back(labels[row].front());
    for (auto& [start, open] : steps_) {
      if (timeline.event >= open.events.size()) continue;
      EventSums& sums = open.events[timeline.event];
      Timeline::Step step{open.from, open.to, sums.active.seconds(), sums.samples};
      if (step.seconds <= 0) continue;
      sums.totals.resize(labels.size());
      for (const std::size_t row : shown) step.totals.push_back(std::exchange(sums.totals[row], 0));
      step.totals.push_back(std::reduce(sums.totals.begin(), sums.totals.end()));
      timeline.steps.push_back(std::move(step));
    }
  }

 private:
  struct EventSums {
    ActiveTime active;
    std::uint64_t samples = 0;
    std::vector<std::uint64_t> totals;  ///< By row.
  };
  struct OpenStep {
    WallTime from = INT64_MAX;
    WallTime to = INT64_MIN;
    std::vector<EventSums> events;
  };

  /// A row counts with its mean over all steps, and with a tenth of its highest step, so a spike has a name.
  [[nodiscard]] std::vector<std::size_t> largest_rows(std::size_t event, std::size_t rows,
                                                      std::size_t most) const {
    constexpr double kWeightOfPeak = 0.1;
    std::vector<double> weights(rows);
    std::vector<std::uint64_t> peaks(rows);
    for (const auto& [start, open] : steps_) {
      for (std::size_t row = 0; event < open.events.size() && row < open.events[event].totals.size(); ++row) {
        const std::uint64_t total = open.events[event].totals[row];
        weights[row] += static_cast<double>(total) / static_cast<double>(steps_.size());
        peaks[row] = std::max(peaks[row], total);
      }
    }
    std::vector<std::size_t> order;
    for (std::size_t row = 0; row < rows; ++row) {
      weights[row] += kWeightOfPeak * static_cast<double>(peaks[row]);
      if (peaks[row] > 0) order.push_back(row);
    }
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t row) { return weights[row]; });
    order.resize(std::min(order.size(), most));
    return order;
  }

  Grouping grouping_;
  Nanos length_;
  std::vector<WallTime> cuts_;
  std::map<WallTime, OpenStep> steps_;
  OpenStep* open_ = nullptr;
};

}  // namespace

std::vector<WallTime> timeline_cuts(History& history) {
  Overview marked;
  history.add_markers(marked, kMostTimelineMarkers);
  std::set<WallTime> cuts;
  for (const Marker& marker : marked.markers) {
    if (marker.trusted) cuts.insert(marker.time);
  }
  std::set<const SelectedRun*> runs;
  for (const ScannedWindow& window : history.windows()) {
    if (runs.size() < kMostTimelineMarkers && runs.insert(window.run).second) cuts.insert(window.span.from);
  }
  return {cuts.begin(), cuts.end()};
}

std::size_t event_to_show(const Overview& overview, std::string_view name) {
  const std::vector<EventOverview>& events = overview.events;
  if (!name.empty()) return std::ranges::find(events, name, &EventOverview::name) - events.begin();
  const auto rank = [](const EventOverview& event) {
    return std::tuple(event.auxiliary, !has_events(event.amount), holds_waits(event.name));
  };
  return std::ranges::min_element(events, {}, rank) - events.begin();
}

Timeline make_timeline(History& history, const Key& key, std::string_view event, std::size_t most_steps,
                       std::size_t most_series) {
  if (grain_for(key.fields) != Grain::module || (key.fields & kTimeField) != 0) {
    throw UsageError("a timeline cannot be stacked by " + std::string(key.name),
                     "choose container, process or module, and narrow those with a filter");
  }
  const Nanos span = history.reach().span;
  StepAdder adder(key, std::max<Nanos>(span / static_cast<Nanos>(most_steps), 1), timeline_cuts(history));
  Timeline timeline{history.scan({.each_window = span < kShortestByHours}, adder)};
  history.add_markers(timeline.overview, kMostTimelineMarkers);
  timeline.event = event_to_show(timeline.overview, event);
  adder.fill(timeline, most_series);
  return timeline;
}

}  // namespace pmc::query
