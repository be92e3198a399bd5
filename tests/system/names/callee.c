// SPDX-License-Identifier: GPL-2.0-or-later
// The library of special.c. With -fno-toplevel-reorder, its code lies in this order.
#include "spin.h"

// Gives its own address, and that of what its caller called: the stub.
void callee(const char** self, const char** stub) {
  const char* after_call = __builtin_return_address(0);
  int distance;
  __builtin_memcpy(&distance, after_call - sizeof distance, sizeof distance);
  *self = (const char*)callee;
  *stub = after_call + distance;
}

__asm__(
    ".text\n.globl bare_label, sizeless_export\n"
    "bare_label: mov $200000, %ecx\n1: dec %ecx\njnz 1b\nret\n"
    ".type sizeless_export, @function\nsizeless_export: ret\n");

__attribute__((noinline)) static void first_hidden(int ms) {
  SPIN_FOR(ms) {}
}

__attribute__((noinline)) static void second_hidden(int ms) {
  SPIN_FOR(ms + 1) {}
}

void call_hidden(int ms) {
  first_hidden(ms);
  second_hidden(ms);
}
