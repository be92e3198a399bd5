// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <algorithm>
#include <ctime>

#include "base/model/basics.h"

namespace pmc::os {

inline Nanos read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

inline Nanos monotonic_now() {
  return read_clock(CLOCK_MONOTONIC);
}

/// The time between two of the kernel's ticks.
inline Nanos tick_length() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return tick.tv_nsec;
}

inline WallTime wall_now() {
  return read_clock(CLOCK_REALTIME);
}

/// A file's time, on CLOCK_MONOTONIC.
inline Nanos monotonic_time_of(const timespec& stamp) {
  const Nanos seconds = std::clamp<Nanos>(stamp.tv_sec, 0, INT64_MAX / kSecond / 2);
  return seconds * kSecond + stamp.tv_nsec - wall_now() + monotonic_now();
}

/// When the file was written at the latest. Filesystems stamp with the coarse clock. That moves at each tick,
/// but only by whole ticks, so it can lag by nearly two.
inline Nanos written_by(const timespec& stamp) {
  return monotonic_time_of(stamp) + 2 * tick_length();
}

}  // namespace pmc::os
