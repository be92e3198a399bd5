// SPDX-License-Identifier: GPL-2.0-or-later
// ratios ROUNDS TURNS [MICROSECONDS]: three functions whose metrics follow from the costs in
// docs/internals/lab.md. Each round runs TURNS turns of each, and starts that many microseconds after the
// last.
#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum { kSweep = 128 * 1024, kBillion = 1000000000 };

static char memory[kSweep + 64] __attribute__((aligned(64)));

// A turn: 8 instructions, 1 load, 1 store, 1 branch; nothing misses.
__attribute__((noinline)) void steady(long turns) {
  __asm__ volatile("1: mov (%1), %%rax; mov %%rax, 8(%1); nop; nop; nop; nop; dec %0; jnz 1b"
                   : "+r"(turns)
                   : "r"(memory + kSweep)
                   : "rax", "memory");
}

// A turn: 8 instructions, 3 loads of which 1 misses, 1 store, 1 branch.
__attribute__((noinline)) void missing(long turns) {
  static long offset;
  __asm__ volatile(
      "1: mov (%2,%1), %%rax; mov (%3), %%rax; mov 8(%3), %%rax; mov %%rax, 16(%3);"
      "add $64, %1; and %4, %1; dec %0; jnz 1b"
      : "+r"(turns), "+r"(offset)
      : "r"(memory), "r"(memory + kSweep), "i"(kSweep - 1)
      : "rax", "memory");
}

// A turn: 5 instructions, 2 branches of which 1 is mispredicted.
__attribute__((noinline)) void guessing(long turns) {
  __asm__ volatile("1: test $1, %0; jz 2f; nop; nop; 2: dec %0; jnz 1b" : "+r"(turns));
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const long turns = strtol(argv[2], NULL, 10);
  const long pace = argc > 3 ? 1000 * strtol(argv[3], NULL, 10) : 0;
  sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
  struct timespec next;
  clock_gettime(CLOCK_MONOTONIC, &next);
  for (long left = strtol(argv[1], NULL, 10); left > 0; --left) {
    steady(turns);
    missing(turns);
    guessing(turns);
    next.tv_sec += (next.tv_nsec + pace) / kBillion;
    next.tv_nsec = (next.tv_nsec + pace) % kBillion;
    if (pace != 0) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
  }
  return 0;
}
