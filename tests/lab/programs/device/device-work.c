// SPDX-License-Identifier: GPL-2.0-or-later
// device-work KIND COUNT: workloads whose instruction counts are known by construction.
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lab_calls.h"

enum { kLines = 4096, kLineBytes = 64 };

// Two instructions a turn, whatever the compiler.
#define SPINNER(name)                                                  \
  __attribute__((noipa)) void name(unsigned long instructions) {       \
    unsigned long turns = instructions / 2;                            \
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(turns) : : "memory"); \
  }

SPINNER(sixty)
SPINNER(thirty)
SPINNER(ten)

// Each load misses the lab's 32 KiB cache.
__attribute__((noipa)) void miss(unsigned long loads) {
  static volatile char lines[kLines * kLineBytes];
  for (unsigned long i = 0; i < loads; ++i) (void)lines[i % kLines * kLineBytes];
}

// Rounds of 100,000 instructions.
static void shares(unsigned long rounds) {
  while (rounds--) {
    sixty(60000);
    thirty(30000);
    ten(10000);
  }
}

// Rounds of exactly 10,000 instructions, a quarter of them in lockstep_short.
void lockstep(unsigned long rounds);
__asm__(
    ".text\n"
    "lockstep: mov $3749, %eax\n"
    "1: dec %eax\n jnz 1b\n"
    "nop\n"
    ".size lockstep, . - lockstep\n"
    "lockstep_short: mov $1248, %eax\n"
    "1: dec %eax\n jnz 1b\n"
    "nop\n dec %rdi\n jnz lockstep\n ret\n"
    ".size lockstep_short, . - lockstep_short\n");

// Each round has 20,000 misses in a fifth of a millisecond, then ten milliseconds with none.
static void bursts(unsigned long rounds) {
  while (rounds--) {
    miss(20000);
    sixty(10000000);
  }
}

// Each round sleeps for 200 ms, then works for 10 million instructions.
static void naps(unsigned long rounds) {
  while (rounds--) {
    usleep(200000);
    shares(100);
  }
}

// Each round counts as 2^45 instructions, an eighth of a counter's range.
static void leaps(unsigned long rounds) {
  while (rounds--) {
    lab_call(LAB_SKIP, 1ULL << 45, 0);
    ten(10000);
  }
}

// Each round works, rests for a millisecond, and raises an NMI that no counter caused.
static void nmis(unsigned long rounds) {
  while (rounds--) {
    shares(10);
    usleep(1000);
    lab_call(LAB_FOREIGN_NMI, 0, 0);
  }
}

// The same as `shares`, at a real-time priority that no kernel thread has.
static void urgent(unsigned long rounds) {
  if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 98}) != 0) exit(1);
  shares(rounds);
}

static const struct {
  const char* name;
  void (*run)(unsigned long);
} kinds[] = {
    {"shares", shares}, {"lockstep", lockstep}, {"bursts", bursts}, {"naps", naps},
    {"leaps", leaps},   {"nmis", nmis},         {"urgent", urgent},
};

int main(int argc, char** argv) {
  for (size_t i = 0; argc == 3 && i < sizeof kinds / sizeof kinds[0]; ++i) {
    if (strcmp(argv[1], kinds[i].name) != 0) continue;
    kinds[i].run(strtoul(argv[2], NULL, 10));
    return 0;
  }
  return 2;
}
