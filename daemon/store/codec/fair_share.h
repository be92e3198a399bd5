// SPDX-License-Identifier: GPL-2.0-or-later
// Choosing what to keep when not everything fits, so that whoever uses most pays.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "store/contents.h"

namespace pmc::store {

/// Something that takes room, such as a function or a node of the stacks' trie.
struct Claim {
  Id owner = 0;
  std::uint32_t cost = 0;
  std::uint64_t samples = 0;
};

struct Room {
  std::uint64_t size = 0;  ///< In the unit of the claims' costs.
  /// Whether what is left is filled with the first of the claims that are equally rare. If not, they all go.
  bool filled = false;
};

std::uint64_t cost_of(std::span<const Claim> claims);

/// Tells which claims stay. Each owner may use an equal share of the room, and what it leaves is shared among
/// the others. An owner that uses more keeps its claims with most samples, up to `part` of its share. Where
/// owners are too many for a useful share each, those with fewest samples count as one.
std::vector<bool> keep_fairly(std::span<const Claim> claims, Room room, double part = 1);

}  // namespace pmc::store
