// SPDX-License-Identifier: GPL-2.0-or-later
#if defined(__aarch64__)

asm(R"(
  .pushsection .text
  .irp copy, 0, 1, 2
  .balign 64
  .globl pmc_selftest_loop\copy
  .hidden pmc_selftest_loop\copy
  .type pmc_selftest_loop\copy, %function
pmc_selftest_loop\copy:
  hint #34  // bti c
1:
  ldr x2, [x1]
  mul x3, x3, x3
  str x3, [x1, #8]
  sub x0, x0, #1
  cbnz x0, 1b
  ret
  .size pmc_selftest_loop\copy, . - pmc_selftest_loop\copy
  .endr
  .balign 64
  .popsection
)");

#endif
