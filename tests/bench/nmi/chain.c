// SPDX-License-Identifier: GPL-2.0-or-later
// `chain FRAMES` spins with so many frames on its stack, from 6 to 45, each of a different function.
// The C library has three of them. It prints what its NMIs have cost, as nmi-cost does. Build it with -O2.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lab_calls.h"

enum { OTHER_FRAMES = 5 };  // spin(), main() and the C library's
enum { TURNS = 20000000 };

static volatile long input = 3;

__attribute__((noipa)) static long spin(long turns) {
  for (long turn = 0; turn < turns; turn++) __asm__ volatile("");
  return turns;
}

// Values that live across the call make each function save registers: from two to all six.
#define LINK(name, next, kept)                                         \
  __attribute__((noipa)) static long name(long left) {                 \
    const long a = input, b = input;                                   \
    const long c = (kept) > 2 ? input : 0, d = (kept) > 3 ? input : 0; \
    const long e = (kept) > 4 ? input : 0, f = (kept) > 5 ? input : 0; \
    const long result = left > 1 ? next(left - 1) : spin(TURNS);       \
    return (((((result * a) ^ b) + c) ^ d) + e) ^ f;                   \
  }
#define FIVE_LINKS(name, next) \
  LINK(name##5, next, 6)       \
  LINK(name##4, name##5, 3)    \
  LINK(name##3, name##4, 5)    \
  LINK(name##2, name##3, 2)    \
  LINK(name##1, name##2, 4)

FIVE_LINKS(h, spin)
FIVE_LINKS(g, h1)
FIVE_LINKS(f, g1)
FIVE_LINKS(e, f1)
FIVE_LINKS(d, e1)
FIVE_LINKS(c, d1)
FIVE_LINKS(b, c1)
FIVE_LINKS(a, b1)

int main(int count, char** words) {
  // perf copies 8 KiB of stack. With less than that in use, it would pay for a page fault too.
  volatile char room[8192];
  room[0] = 0;
  if (count != 2) return 2;
  const long links = strtol(words[1], NULL, 10) - OTHER_FRAMES;
  struct LabNmiCost cost = {0};
  // The first round and the pause let a profiler prepare for this program.
  for (int round = 0; round < 2; round++) {
    if (round) sleep(2);
    lab_call(LAB_NMI_COST, (uintptr_t)&cost, 0);
    a1(links);
    lab_call(LAB_NMI_COST, (uintptr_t)&cost, 0);
  }
  printf("{\"nmis\": %lu, \"instructions\": %lu, \"msr_accesses\": %.2f}\n", cost.nmis,
         cost.median_instructions, (double)cost.register_accesses / (double)cost.nmis);
  return room[0];
}
