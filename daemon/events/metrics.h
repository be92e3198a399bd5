// SPDX-License-Identifier: GPL-2.0-or-later
// Figures that are derived from two events' rates, such as cycles per instruction.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pmc::events {

/// With fewer samples than this behind a rate, it is uncertain by more than a third.
inline constexpr std::uint64_t kFewestMetricSamples = 30;

enum class MetricForm : std::uint8_t {
  ratio,         ///< numerator / denominator
  share,         ///< The same, shown as a percentage. Vector work can take it above 1.
  hit_rate,      ///< 1 - numerator / denominator, from 0 to 1; shown as a percentage.
  per_thousand,  ///< 1000 * numerator / denominator
};

struct Metric {
  std::string_view name;   ///< For JSON and CSV: "cpi".
  std::string_view label;  ///< For people: "cycles per instruction".
  MetricForm form;
  std::string_view numerator;  ///< Portable event names.
  std::string_view denominator;
};

/// Every metric, in the order to show them in.
std::span<const Metric> metric_table();

/// What one row (the machine, a module, a function) saw of one event.
struct Rate {
  std::string event;  ///< Event::name.
  double per_second = 0;
  std::optional<std::uint64_t> samples;  ///< Nothing if it was counted and not sampled.
};

struct MetricValue {
  const Metric* metric = nullptr;
  std::string name;   ///< The metric's, with the `:u` or `:k` of its events.
  std::string label;  ///< Likewise.
  double value = 0;
};

struct OmittedMetric {
  std::string name;
  std::string label;
  std::string reason;  ///< "too few samples of dcache-miss: 12, where 30 are needed"
};

struct Metrics {
  std::vector<MetricValue> values;
  std::vector<OmittedMetric> omitted;
};

/// Pass a Rate for every event that was measured, even if this row had no sample of it. A metric
/// whose events were not both measured is in neither list.
Metrics derive_metrics(std::span<const Rate> rates);

/// "1.25", "97.3%".
std::string format_metric(const MetricValue& value);

}  // namespace pmc::events
