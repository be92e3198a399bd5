// SPDX-License-Identifier: GPL-2.0-or-later
// edges TURNS: taken branches whose numbers and mispredictions follow from the predictor in
// docs/internals/lab.md. No two of them join the same functions, so this table holds by address and by name
// alike.
//
//   From         To           Kind           In a turn  Mispredicted
//   hot_caller   hot_leaf     call           6          never
//   hot_leaf     hot_caller   return         6          never
//   hot_caller   hot_caller   conditional    5          1 in 5
//   warm_caller  warm_leaf    indirect call  3          never
//   warm_leaf    warm_caller  return         3          never
//   warm_caller  warm_caller  conditional    2          1 in 2
//   drive        hot_caller   call           1          never; likewise warm_caller, and the two returns
//   drive        relay        call           1          never
//   relay        guessing     jump           1          never
//   guessing     guessing     conditional    1/2        always
//   guessing     landing      indirect jump  1          never
//   landing      drive        return         1          never
//   drive        drive        conditional    1          only in the first turn
//
// That is 34.5 in a turn. Only registers that a caller must save are used, and no function has a frame.
#include <stdlib.h>

#define AS_WRITTEN __attribute__((naked, noipa))

AS_WRITTEN void hot_leaf(void) {
  __asm__("ret");
}

AS_WRITTEN void hot_caller(void) {
  __asm__("mov $6, %ecx; 1: call hot_leaf; dec %ecx; jnz 1b; ret");
}

AS_WRITTEN void warm_leaf(void) {
  __asm__("ret");
}

AS_WRITTEN void warm_caller(void) {
  __asm__("lea warm_leaf(%rip), %rax; mov $3, %ecx; 1: call *%rax; dec %ecx; jnz 1b; ret");
}

AS_WRITTEN void landing(void) {
  __asm__("ret");
}

// Branches on the parity of the turns that are left.
AS_WRITTEN void guessing(void) {
  __asm__("test $1, %dil; jz 1f; nop; 1: lea landing(%rip), %rax; jmp *%rax");
}

AS_WRITTEN void relay(void) {
  __asm__("jmp guessing");
}

AS_WRITTEN void drive(__attribute__((unused)) long turns) {
  __asm__("1: call hot_caller; call warm_caller; call relay; dec %rdi; jnz 1b; ret");
}

int main(int argc, char** argv) {
  const long turns = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  if (turns <= 0) return 2;
  drive(turns);
  return 0;
}
