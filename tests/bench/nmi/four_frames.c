// SPDX-License-Identifier: GPL-2.0-or-later
// Spins with four frames on its stack: inner(), outer(), main() and the C library's caller of main().

__attribute__((noinline)) void inner(void) {
  // A variable in memory gives this leaf a frame.
  volatile long turns[32] = {0};
  while (turns[0] < 60000000) turns[0] = turns[0] + 1;
}

__attribute__((noinline)) void outer(void) {
  inner();
  __asm__ volatile("");
}

int main(void) {
  outer();
  return 0;
}
