// SPDX-License-Identifier: GPL-2.0-or-later
// random_calls DEPTH: spins below DEPTH calls, each to one of 256 functions by chance, until it is killed. So
// no two samples have the same stack.
#include <stdlib.h>

enum { kFunctions = 256, kSpins = 40000 };

static void (*callees[kFunctions])(int);
static int known;
static volatile int sink;

// The work after each call keeps it from becoming a jump, and makes each function's code differ.
#define CALLEE(number)                                                        \
  static void callee_##number(int depth) {                                    \
    if (depth > 0) callees[random() % kFunctions](depth - 1);                 \
    for (int spin = depth > 0 ? 1 : kSpins; spin > 0; --spin) sink += number; \
  }                                                                           \
  __attribute__((constructor)) static void add_##number(void) {               \
    callees[known++] = callee_##number;                                       \
  }
#define FOUR(digits) CALLEE(digits##1) CALLEE(digits##2) CALLEE(digits##3) CALLEE(digits##4)
#define SIXTEEN(digits) FOUR(digits##1) FOUR(digits##2) FOUR(digits##3) FOUR(digits##4)
#define SIXTY_FOUR(digit) SIXTEEN(digit##1) SIXTEEN(digit##2) SIXTEEN(digit##3) SIXTEEN(digit##4)

SIXTY_FOUR(1)
SIXTY_FOUR(2)
SIXTY_FOUR(3)
SIXTY_FOUR(4)

int main(int count, char** words) {
  if (count != 2) return 2;
  const int depth = (int)strtol(words[1], NULL, 10);
  for (;;) callees[random() % kFunctions](depth);
}
