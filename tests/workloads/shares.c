// SPDX-License-Identifier: GPL-2.0-or-later
// shares MILLIONS [THREADS]: each thread runs that many million turns of one loop, 60% of them in
// sixty(), 30% in thirty() and 10% in ten(). It prints the CPU time that it used, in nanoseconds.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { kTurnsPerTenth = 10000, kRoundsPerMillion = 10, kMostThreads = 64 };

// Each turn waits for the one before, so its cost does not depend on where the loop lies.
#define SPINNER(name, tenths)                                                                  \
  __attribute__((noinline, aligned(64))) unsigned long name(unsigned long value, long turns) { \
    for (long turn = (tenths)*turns; turn != 0; --turn) {                                      \
      value *= value | 3;                                                                      \
      __asm__ volatile("" : "+r"(value));                                                      \
    }                                                                                          \
    return value;                                                                              \
  }

SPINNER(sixty, 6)
SPINNER(thirty, 3)
SPINNER(ten, 1)

static void* work(void* millions) {
  unsigned long value = 1;
  unsigned seed = 1;
  long turns = 0;
  for (long round = 0; round < *(long*)millions * kRoundsPerMillion; ++round) {
    // Rounds of one length could fall in step with a timer. Each pair adds up to the same.
    turns = round % 2 == 0 ? 1 + rand_r(&seed) % (2 * kTurnsPerTenth - 1) : 2L * kTurnsPerTenth - turns;
    value = ten(thirty(sixty(value, turns), turns), turns);
  }
  return NULL;
}

int main(int argc, char** argv) {
  long millions = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  const long threads = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
  if (millions < 1 || threads < 1 || threads > kMostThreads) return 2;

  pthread_t others[kMostThreads];
  for (long i = 1; i < threads; ++i) pthread_create(&others[i], NULL, work, &millions);
  work(&millions);
  for (long i = 1; i < threads; ++i) pthread_join(others[i], NULL);

  struct rusage used;
  getrusage(RUSAGE_SELF, &used);
  printf("%lld\n", (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000000LL +
                       (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000LL);
  return 0;
}
