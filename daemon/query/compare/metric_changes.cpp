// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/metric_changes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "events/metrics.h"
#include "query/compare/significance.h"
#include "query/rates.h"

namespace pmc::query {
namespace {

/// One row's metrics on one side.
class SideMetrics {
 public:
  SideMetrics(Side& side, const Overview& overview, std::optional<std::size_t> row) : side_(side), row_(row) {
    rates_ = rates_of(overview, [&](std::size_t event) {
      const double seconds = overview.events[event].active_seconds;
      if (seconds > 0) events_.push_back(event);
      return RowAmount{side.amount(event, row), seconds};
    });
    const auto has_samples = [](const events::Rate& rate) {
      return rate.samples >= events::kFewestMetricSamples;
    };
    if (std::ranges::count_if(rates_, has_samples) > 1) values = events::derive_metrics(rates_).values;
  }

  /// The jackknife's: a metric's variance, by how it moves when each batch in turn is left out.
  struct Variation {
    double variance = 0;
    double freedom = 0;
  };
  Variation variation_of(const std::string& name) {
    if (without_batch_.empty()) leave_batches_out();
    std::vector<double> moved;
    for (const std::vector<MetricValue>& rest : without_batch_) {
      if (const auto value = std::ranges::find(rest, name, &MetricValue::name); value != rest.end())
        moved.push_back(value->value);
    }
    if (moved.size() < 2) return {};
    const auto count = static_cast<double>(moved.size());
    const double mean = std::reduce(moved.begin(), moved.end()) / count;
    double scatter = 0;
    for (const double value : moved) scatter += (value - mean) * (value - mean);
    return {scatter * (count - 1) / count, count - 1};
  }

  std::vector<MetricValue> values;

 private:
  void leave_batches_out() {
    for (std::size_t left_out = 0; left_out < Side::kBatches; ++left_out) {
      std::vector<events::Rate> rates;
      bool counted = false;
      for (std::size_t index = 0; index < events_.size(); ++index) {
        Side::Batches batches = side_.batches(events_[index], row_);
        counted = std::exchange(batches[left_out], {}).seconds > 0 || counted;
        Side::Batch rest;
        for (const Side::Batch& batch : batches)
          rest = {rest.total + batch.total, rest.seconds + batch.seconds};
        if (rest.seconds > 0)
          rates.push_back({.event = rates_[index].event,
                           .per_second = rest.total / rest.seconds,
                           .seconds = rest.seconds,
                           .unclocked = rates_[index].unclocked});
      }
      without_batch_.push_back(counted ? events::derive_metrics(rates).values : std::vector<MetricValue>());
    }
  }

  Side& side_;
  std::optional<std::size_t> row_;
  std::vector<std::size_t> events_;
  std::vector<events::Rate> rates_;
  std::vector<std::vector<MetricValue>> without_batch_;
};

/// The chance of such a difference by sampling, or by the variation between batches if that is larger.
double chance_of(const MetricChange& change, SideMetrics& base, SideMetrics& now) {
  const double distance = change.now.value - change.base.value;
  if (distance == 0) return 1;
  // Intervals lean, so each side's error is taken towards the other.
  const auto reach = [](const MetricValue& metric, bool upwards) {
    return (upwards ? metric.high - metric.value : metric.value - metric.low) / kNormal95;
  };
  const double by_sampling =
      normal_tail(distance / std::hypot(reach(change.base, distance > 0), reach(change.now, distance < 0)));
  if (by_sampling > kFalseAlarms) return by_sampling;
  const auto [first, first_freedom] = base.variation_of(change.base.name);
  const auto [second, second_freedom] = now.variation_of(change.now.name);
  if (first + second <= 0) return by_sampling;
  const double freedom =
      (first + second) * (first + second) /
      (first * first / std::max(first_freedom, 1.0) + second * second / std::max(second_freedom, 1.0));
  return std::max(by_sampling, student_tail(distance / std::sqrt(first + second), freedom));
}

}  // namespace

void compare_metrics(Comparison& comparison, Side& base, Side& now) {
  if (comparison.events.size() < 2 || comparison.now.population != Population::samples) return;
  const auto changes_of = [&](std::optional<std::size_t> row, std::vector<double>& chances) {
    SideMetrics before(base, comparison.base, row);
    SideMetrics after(now, comparison.now, row);
    std::vector<MetricChange> changes;
    for (const MetricValue& value : after.values) {
      const auto earlier = std::ranges::find(before.values, value.name, &MetricValue::name);
      if (earlier != before.values.end())
        chances.push_back(chance_of(changes.emplace_back(MetricChange{*earlier, value}), before, after));
    }
    return changes;
  };
  const auto mark = [](std::span<RowMetrics> rows, const std::vector<double>& chances, double false_alarms) {
    const std::vector<bool> marks = significant_among(chances, false_alarms);
    auto next = marks.begin();
    for (RowMetrics& row : rows) {
      for (MetricChange& change : row.changes) change.significant = *next++;
    }
  };
  std::vector<double> chances;
  comparison.metrics.changes = changes_of({}, chances);
  mark({&comparison.metrics, 1}, chances, kFalseAlarmsInWholes);
  if (comparison.tree) return;

  chances.clear();
  std::unordered_set<std::uint32_t> done;
  for (const EventComparison& event : comparison.events) {
    for (const RowChange& row : event.rows) {
      if (row.amount.samples < events::kFewestMetricSamples || !done.insert(row.number).second) continue;
      if (auto changes = changes_of(row.number, chances); !changes.empty())
        comparison.row_metrics.push_back({row.labels, std::move(changes)});
    }
  }
  mark(comparison.row_metrics, chances, kFalseAlarmsInRows);
}

}  // namespace pmc::query
