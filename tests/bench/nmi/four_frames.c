// SPDX-License-Identifier: GPL-2.0-or-later
// Spins with four frames on its stack: inner(), middle(), outer() and main().

__attribute__((noinline)) void inner(void) {
  // A variable in memory gives this leaf a frame.
  volatile long turns[32] = {0};
  while (turns[0] < 60000000) turns[0] = turns[0] + 1;
}

__attribute__((noinline)) void middle(void) {
  inner();
  __asm__ volatile("");
}

__attribute__((noinline)) void outer(void) {
  middle();
  __asm__ volatile("");
}

// The chain ends in an address that is not the user's, so that no profiler pays for a page fault there.
__attribute__((naked)) int main(void) {
  __asm__("push %rbp; mov $-1, %rbp; call outer; pop %rbp; xor %eax, %eax; ret");
}
