// SPDX-License-Identifier: GPL-2.0-or-later
#if defined(__x86_64__)

asm(R"(
  .pushsection .text
  .irp copy, 0, 1, 2
  .balign 64
  .globl pmc_selftest_loop\copy
  .hidden pmc_selftest_loop\copy
  .type pmc_selftest_loop\copy, @function
pmc_selftest_loop\copy:
  endbr64
1:
  mov (%rsi), %rdx
  imul %rax, %rax
  mov %rax, 8(%rsi)
  dec %rdi
  jnz 1b
  ret
  .size pmc_selftest_loop\copy, . - pmc_selftest_loop\copy
  .endr
  .balign 64
  .popsection
)");

#endif
