// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/rate_control.h"

#include <pmcsample/abi.h>

#include <algorithm>
#include <cmath>

#include "collect/source/perf_attributes.h"

namespace pmc::source {

double share_after(unsigned steps) {
  return std::exp2(-0.5 * steps);
}

Event slowed(Event event, unsigned steps) {
  if (steps == 0) return event;
  const double share = share_after(steps);
  if (event.period == 0) {
    const std::uint32_t lower = nearest_prime(static_cast<std::uint32_t>(event.frequency * share));
    event.frequency = std::min(event.frequency, std::max(lower, kLeastFrequency));
    return event;
  }
  const std::uint64_t longest = event.unit == Unit::nanoseconds ? kSecond / kLeastFrequency : PMCS_MAX_PERIOD;
  auto longer = std::min(static_cast<std::uint64_t>(static_cast<double>(event.period) / share), longest);
  // IBS takes only multiples of 16.
  if (event.precision() == Encoding::Precision::ibs) longer -= longer % 16;
  event.period = std::max(event.period, longer);
  return event;
}

}  // namespace pmc::source
