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
  for (std::size_t i = 0; i < plan.events.size(); ++i) {
    const Reading& reading = stretch.readings.events[i];
    if (const auto total = reading.total())
      rates.push_back({plan.events[i].name, static_cast<double>(*total), std::nullopt, reading.scaled()});
  }
  result.metrics = events::derive_metrics(rates);
  return result;
}

}  // namespace pmc::counting
