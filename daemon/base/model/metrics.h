// SPDX-License-Identifier: GPL-2.0-or-later
// The values of derived metrics, such as cycles per instruction, for one row.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

namespace pmc {

struct MetricValue {
  std::string name;   ///< For JSON and CSV: "cpi", with the `:u` or `:k` of its events.
  std::string label;  ///< For people: "cycles per instruction".
  double value = 0;
  bool percentage = false;  ///< People are shown a hundred times the value.
  bool scaled = false;      ///< One of its events counted for only part of the time, and was scaled up.
  double low = 0;           ///< These two bound its 95% interval, by sampling error.
  double high = 0;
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

/// "1.25", "97.3%".
inline std::string format_metric(const MetricValue& value) {
  return value.percentage ? fmt::format("{:.1f}%", 100 * value.value) : fmt::format("{:.2f}", value.value);
}

}  // namespace pmc
