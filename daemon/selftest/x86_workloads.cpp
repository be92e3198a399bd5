// SPDX-License-Identifier: GPL-2.0-or-later
#if defined(__x86_64__)

#include "selftest/workloads.h"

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

extern "C" {
void pmc_selftest_loop0(std::uint64_t turns, std::uint64_t* words);
void pmc_selftest_loop1(std::uint64_t turns, std::uint64_t* words);
void pmc_selftest_loop2(std::uint64_t turns, std::uint64_t* words);
}

namespace pmc::selftest {

std::array<Loop, 3> loops() {
  const auto located = [](decltype(Loop::run) run) {
    constexpr std::uintptr_t kRoom = 64;
    const auto begin = reinterpret_cast<std::uintptr_t>(run);
    return Loop{run, begin, begin + kRoom};
  };
  return {located(pmc_selftest_loop0), located(pmc_selftest_loop1), located(pmc_selftest_loop2)};
}

}  // namespace pmc::selftest

#endif
