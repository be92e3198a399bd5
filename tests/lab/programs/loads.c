// SPDX-License-Identifier: GPL-2.0-or-later
// loads SWEEPS: three loops, one after the other, whose accesses hit or miss by the rules of the cache in
// docs/internals/lab.md. A turn of each is 5 instructions, and its only access is the function's first
// instruction.
//
//   Function       Access              Turns a sweep  Cycles a turn  Of instructions  Of cycles
//   always_misses  loads large_array   2048           25             20%              25/45
//   always_hits    loads small_array   3 * 2048       5              60%              15/45
//   only_stores    stores small_array  2048           5              20%              5/45
//
// Each load from large_array is at a multiple of 64 bytes, and waits 20 cycles for memory.
#include <stdlib.h>

enum { kLine = 64, kLines = 2048 };

char large_array[kLines * kLine] __attribute__((aligned(kLine)));
char small_array[kLine] __attribute__((aligned(kLine)));

// Steps through an array whose size is mask + 1.
#define WALK(name, access, step)                                                           \
  __attribute__((naked, noipa)) void name(                                                 \
      __attribute__((unused)) char* array, __attribute__((unused)) long offset,            \
      __attribute__((unused)) long mask, __attribute__((unused)) long turns) {             \
    __asm__("1: " access "; add $" #step ", %rsi; and %rdx, %rsi; dec %rcx; jnz 1b; ret"); \
  }

WALK(always_misses, "mov (%rdi,%rsi), %rax", 64)
WALK(always_hits, "mov (%rdi,%rsi), %rax", 8)
WALK(only_stores, "mov %rcx, (%rdi,%rsi)", 8)

int main(int argc, char** argv) {
  const long turns = argc == 2 ? kLines * strtol(argv[1], NULL, 10) : 0;
  if (turns <= 0) return 2;
  always_misses(large_array, 0, sizeof large_array - 1, turns);
  *(volatile char*)small_array = 0;  // Brings it into the cache.
  always_hits(small_array, 0, sizeof small_array - 1, 3 * turns);
  only_stores(small_array, 0, sizeof small_array - 1, turns);
  return 0;
}
