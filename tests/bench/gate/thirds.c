// SPDX-License-Identifier: GPL-2.0-or-later
// thirds ROUNDS PERCENT: three functions of equal work, of which the last does PERCENT more.
#include <stdlib.h>

static volatile unsigned long sink;

#define WORKER(name, factor)                                            \
  __attribute__((noinline)) static void name(long steps) {              \
    unsigned long value = sink;                                         \
    while (steps-- > 0) value = (value ^ (value >> 7U)) * (factor) + 1; \
    sink = value;                                                       \
  }
WORKER(parse, 0x9e3779b97f4a7c15UL)
WORKER(price, 0xbf58476d1ce4e5b9UL)
WORKER(render, 0x94d049bb133111ebUL)

int main(int argc, char** argv) {
  enum { kSteps = 100000 };
  if (argc != 3) return 2;
  const long percent = strtol(argv[2], NULL, 10);
  for (long round = strtol(argv[1], NULL, 10); round > 0; --round) {
    parse(kSteps);
    price(kSteps);
    render(kSteps + kSteps * percent / 100);
  }
  return 0;
}
