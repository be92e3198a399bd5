// SPDX-License-Identifier: GPL-2.0-or-later
// Spinning for a given CPU time, so that tests hold on a busy machine.
#pragma once

#include <time.h>

static inline double cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#define REPEAT_FOR(ms) for (const double end = cpu_ms() + (ms); cpu_ms() < end;)
#define SPIN_FOR(ms) REPEAT_FOR(ms) for (volatile int turn = 0; turn < 100000; turn = turn + 1)
