// SPDX-License-Identifier: GPL-2.0-or-later
// Figures that are derived from the rates of events, such as cycles per instruction.
#pragma once

#include <span>

#include "base/model/metrics.h"
#include "events/expression.h"
#include "events/rate.h"

namespace pmc::events {

struct Metric {
  std::string_view name;
  std::string_view label;
  Expression expression;
  bool percentage = false;
  bool grouped_first = false;  ///< When counters are short, its events are the first to share a group.
};

/// Every metric, in the order to show them in.
std::span<const Metric> metric_table();

/// The rates without top-down's own. An event that has turn clocks gets the rate that it would have had in
/// all of the row's cycles.
std::vector<Rate> over_all_turns(std::span<const Rate> rates);

/// Pass a Rate for every event that was measured, even if this row had no sample of it. A metric
/// whose events were not all measured is in neither list. Top-down's level 1 comes first.
Metrics derive_metrics(std::span<const Rate> rates, std::span<const Metric> table = metric_table());

}  // namespace pmc::events
