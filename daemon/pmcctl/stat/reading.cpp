// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/stat/reading.h"

#include <cmath>

namespace pmc::counting {

const char* Reading::why_no_total() const {
  return nearly_all_hidden() ? "the kernel takes counters from setuid and setgid programs"
                             : "it never got a counter";
}

std::optional<std::uint64_t> Reading::total() const {
  if (nearly_all_hidden()) return std::nullopt;
  if (!scaled()) return count;
  if (running <= 0) return std::nullopt;
  const long double stretched = std::round(static_cast<long double>(count) * enabled / running);
  return stretched < static_cast<long double>(UINT64_MAX) ? static_cast<std::uint64_t>(stretched)
                                                          : UINT64_MAX;
}

Reading& Reading::operator+=(const Reading& other) {
  count += other.count;
  enabled += other.enabled;
  running += other.running;
  hidden += other.hidden;
  return *this;
}

Readings Readings::operator-(const Readings& earlier) const {
  Readings change{duration - earlier.duration, events};
  for (std::size_t i = 0; i < events.size(); ++i) {
    change.events[i].count -= earlier.events[i].count;
    change.events[i].enabled -= earlier.events[i].enabled;
    change.events[i].running -= earlier.events[i].running;
    change.events[i].hidden -= earlier.events[i].hidden;
  }
  return change;
}

void Regions::begin(const Readings& now) {
  if (opened_) return;
  opened_ = now;
  ++begun_;
}

void Regions::end(const Readings& now) {
  closed_ = total(now);
  opened_.reset();
}

Readings Regions::total(const Readings& now) const {
  if (!opened_) return closed_;
  Readings sum = now - *opened_;
  sum.duration += closed_.duration;
  for (std::size_t i = 0; i < sum.events.size(); ++i) sum.events[i] += closed_.events[i];
  return sum;
}

}  // namespace pmc::counting
