// SPDX-License-Identifier: GPL-2.0-or-later
// Figures that are derived from the rates of events, such as cycles per instruction.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/model/metrics.h"
#include "base/model/stored.h"
#include "events/expression.h"

namespace pmc::events {

/// With fewer samples than this behind a rate, it is uncertain by more than a third.
inline constexpr std::uint64_t kFewestMetricSamples = 30;

struct Metric {
  std::string_view name;
  std::string_view label;
  Expression expression;
  bool percentage = false;
  bool grouped_first = false;  ///< When counters are short, its events are the first to share a group.
};

/// Every metric, in the order to show them in.
std::span<const Metric> metric_table();

/// What one row (the machine, a module, a function) saw of one event.
struct Rate {
  std::string event;  ///< Event::name.
  double per_second = 0;
  std::optional<std::uint64_t> samples;  ///< Nothing if it was counted and not sampled.
  bool scaled = false;
  double error = 0;  ///< Its standard error, as a part of it.
};

/// The rate of what was sampled in `seconds`, which is above 0.
Rate sampled_rate(std::string event, const Amount& amount, double seconds);

/// Pass a Rate for every event that was measured, even if this row had no sample of it. A metric
/// whose events were not all measured is in neither list.
Metrics derive_metrics(std::span<const Rate> rates, std::span<const Metric> table = metric_table());

}  // namespace pmc::events
