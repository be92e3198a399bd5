// SPDX-License-Identifier: GPL-2.0-or-later
// contrast ROUNDS: arithmetic() takes most of the cycles and touches no memory, while chase()
// follows pointers through 1 MiB, a new cache line each time, and so takes nearly all the misses.
#include <stdlib.h>

enum { kLines = 16384, kStride = 4099, kTurns = 1000000, kHops = 20000 };

struct __attribute__((aligned(64))) Line {
  struct Line* next;
};

static struct Line lines[kLines];

__attribute__((noinline)) unsigned long arithmetic(unsigned long value) {
  for (long turn = 0; turn < kTurns; ++turn) {
    value *= value | 3;
    __asm__ volatile("" : "+r"(value));
  }
  return value;
}

__attribute__((noinline)) struct Line* chase(struct Line* line) {
  for (long hop = 0; hop < kHops; ++hop) {
    line = line->next;
    __asm__ volatile("" : "+r"(line));
  }
  return line;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (long i = 0; i < kLines; ++i) lines[i].next = &lines[(i + kStride) % kLines];
  struct Line* line = lines;
  unsigned long value = 1;
  for (long left = strtol(argv[1], NULL, 10); left > 0; --left) {
    value = arithmetic(value);
    line = chase(line);
  }
  return 0;
}
