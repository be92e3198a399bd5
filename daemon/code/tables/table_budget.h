// SPDX-License-Identifier: GPL-2.0-or-later
// Decides whose tables go when they take too much room together.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/model/basics.h"

namespace pmc::code {

/// Bytes of memory, bytes of scratch space, and scratch files.
using Room = std::array<std::uint64_t, 3>;

struct TableCost {
  std::uint64_t id = 0;
  std::uint32_t owner = 0;
  std::string_view identity;  ///< Copies of a file share it.
  Room room{};
  Nanos last_sample = 0;
  bool idle = false;
};

struct TableBudget {
  Room all{};
  Room idle{};  ///< The part that idle tables may take.
};

/// Returns the tables to drop. For each kind of room, the owner who takes most pays: with the idle table that
/// was sampled longest ago, or else with one of the file that takes most in all its copies. `newcomer` stays
/// while it is in use.
std::vector<std::uint64_t> choose_evictions(std::vector<TableCost> tables, const TableBudget& budget,
                                            std::uint64_t newcomer);

}  // namespace pmc::code
