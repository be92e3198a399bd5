// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/selftest/workloads.h"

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
