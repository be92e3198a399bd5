// SPDX-License-Identifier: GPL-2.0-or-later
// The rates of threads that are throttled again and again, from a second counter that only counts.
// At short periods the time between samples is mostly that of the interrupts, and tells no rate.
#pragma once

#include <linux/perf_event.h>

#include <map>
#include <optional>
#include <utility>

#include "base/model/basics.h"
#include "base/os/fd.h"

namespace pmc::source {

class RateWatch {
 public:
  /// A stream's ID, and a thread.
  using Key = std::pair<std::uint64_t, std::uint32_t>;

  /// Counts the stream's event in that thread for a while from `now`. It does nothing if that fails.
  void watch(const Key& key, const perf_event_attr& stream, unsigned cpu, Nanos now);
  /// Reads the counters, and closes those that have not been asked for of late.
  void update(Nanos now);
  /// Events for each nanosecond that the thread ran, between the last two readings that differ.
  [[nodiscard]] std::optional<double> rate_of(const Key& key) const;

 private:
  struct Reading {
    std::uint64_t count = 0;
    std::uint64_t running = 0;
  };
  struct Watch {
    os::Fd counter;
    Nanos asked = 0;
    Reading last;
    std::optional<double> rate;
  };

  std::map<Key, Watch> watches_;
};

}  // namespace pmc::source
