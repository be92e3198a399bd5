// SPDX-License-Identifier: GPL-2.0-or-later
// Which part of a call tree a flame graph shows.
#pragma once

#include <cstdint>
#include <vector>

namespace pmc::query {

struct FlameView {
  bool bottom_up = false;           ///< Sampled functions are next to the root, and their callers beyond.
  std::vector<std::uint32_t> zoom;  ///< The IDs of the frames on the way to the node that fills the width.
  double least_share = 0;  ///< Smaller nodes are left out. It is of that node, or outside it of the root.
  std::size_t most_nodes = SIZE_MAX;
};

}  // namespace pmc::query
