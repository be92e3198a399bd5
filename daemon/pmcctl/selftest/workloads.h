// SPDX-License-Identifier: GPL-2.0-or-later
// Code whose counts are known on paper. It is written in assembly, once for each architecture.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace pmc::selftest {

/// A loop that touches two words of memory. Each turn waits for the one before, so it takes the same
/// time in every copy.
struct Loop {
  void (*run)(std::uint64_t turns, std::uint64_t* words);
  std::uintptr_t begin;  ///< Samples are told apart by address, so a stripped program works too.
  std::uintptr_t end;
};

struct PerTurn {
  std::string_view event;
  unsigned count;
};

inline constexpr auto kPerTurn =
    std::to_array<PerTurn>({{"instructions", 5}, {"branches", 1}, {"loads", 1}, {"stores", 1}});

/// Three copies of one loop.
std::array<Loop, 3> loops();

}  // namespace pmc::selftest
