// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <ctime>

#include "model/basics.h"

namespace pmc::os {

inline Nanos read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

inline Nanos monotonic_now() {
  return read_clock(CLOCK_MONOTONIC);
}

inline WallTime wall_now() {
  return read_clock(CLOCK_REALTIME);
}

}  // namespace pmc::os
