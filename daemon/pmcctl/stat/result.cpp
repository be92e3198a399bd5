// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/stat/result.h"

#include <algorithm>

namespace pmc::counting {

double Result::seconds() const {
  return static_cast<double>(stretch.readings.duration) / kSecond;
}

double Result::per_second(std::uint64_t total) const {
  return seconds() > 0 ? static_cast<double>(total) / seconds() : 0;
}

double counted_share(const Reading& reading) {
  return reading.scaled() ? static_cast<double>(reading.running) / static_cast<double>(reading.enabled) : 1;
}

Result make_result(const events::Plan& plan, std::string scope, const Stretch& stretch) {
  Result result{&plan, std::move(scope), stretch};
  // All events cover the same time, so their totals divide as their rates would.
  std::vector<events::Rate> rates;
  std::vector<std::string> scaled;
  for (std::size_t i = 0; i < plan.events.size(); ++i) {
    const Reading& reading = stretch.readings.events[i];
    if (const auto total = reading.total())
      rates.push_back({plan.events[i].name, static_cast<double>(*total)});
    if (reading.scaled()) scaled.push_back(plan.events[i].name);
  }
  events::Metrics derived = events::derive_metrics(rates);
  for (events::MetricValue& value : derived.values) {
    const std::string mode = value.name.substr(value.metric->name.size());
    const bool estimate = std::any_of(scaled.begin(), scaled.end(), [&](const std::string& name) {
      return name == std::string(value.metric->numerator) + mode ||
             name == std::string(value.metric->denominator) + mode;
    });
    result.metrics.push_back({std::move(value), estimate});
  }
  result.omitted = std::move(derived.omitted);
  return result;
}

}  // namespace pmc::counting
