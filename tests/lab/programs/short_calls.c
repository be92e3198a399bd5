// SPDX-License-Identifier: GPL-2.0-or-later
// short_calls TURNS: a loop whose load always misses calls a function of six instructions that waits for
// nothing.
#include <stdlib.h>

enum { kLine = 64, kLines = 2048 };

static volatile char memory[kLines * kLine];

__attribute__((naked, noipa)) void add_up(void) {
  __asm__(".rept 5; inc %eax; .endr; ret");
}

int main(int argc, char** argv) {
  for (unsigned long turn = argc > 1 ? strtoul(argv[1], NULL, 10) : 0; turn > 0; --turn) {
    (void)memory[turn % kLines * kLine];
    add_up();
  }
  return 0;
}
