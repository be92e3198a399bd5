// SPDX-License-Identifier: GPL-2.0-or-later
// in_step MS: spends the first fifth of every millisecond of the clock in a(), and the rest in b().
#include <stdlib.h>

#include "spin.h"

static inline long phase(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_nsec % 1000000;
}

// Short enough to keep in step, and long enough that reading the clock takes little of the time.
#define BRIEFLY for (volatile int turn = 0; turn < 1000; turn = turn + 1)

__attribute__((noinline)) void a(void) {
  while (phase() < 200000) BRIEFLY {
    }
}

__attribute__((noinline)) void b(void) {
  while (phase() >= 200000) BRIEFLY {
    }
}

int main(int argc, char** argv) {
  REPEAT_FOR(argc > 1 ? strtod(argv[1], NULL) : 0) {
    for (int i = 0; i < 50; ++i) {
      a();
      b();
    }
  }
  return 0;
}
