// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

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

/// The time between two of the kernel's ticks, which is how far its coarse clocks can lag.
inline Nanos tick_length() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return tick.tv_nsec;
}

inline WallTime wall_now() {
  return read_clock(CLOCK_REALTIME);
}

}  // namespace pmc::os
