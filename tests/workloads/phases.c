// SPDX-License-Identifier: GPL-2.0-or-later
// phases MILLIONS: runs first() for that many million turns in registers, and then second() for as
// many, with a load from a new cache line in each.
#include <stdlib.h>

enum { kBytes = 1 << 20, kLine = 64 };

static volatile char memory[kBytes];

__attribute__((noinline)) void first(long turns) {
  for (long turn = 0; turn < turns; ++turn) __asm__ volatile("" : "+r"(turn));
}

__attribute__((noinline)) void second(long turns) {
  for (long turn = 0; turn < turns; ++turn) (void)memory[(turn * kLine) & (kBytes - 1)];
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const long turns = strtol(argv[1], NULL, 10) * 1000000;
  first(turns);
  second(turns);
  return 0;
}
