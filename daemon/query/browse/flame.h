// SPDX-License-Identifier: GPL-2.0-or-later
// The part of a call tree that a flame graph shows, and one function's place in it.
#pragma once

#include <span>
#include <vector>

#include "query/browse/flame_view.h"
#include "query/calls/stacks.h"

namespace pmc::query {

/// Stands for a frame in a URL. It depends only on the frame's label and module.
std::uint32_t frame_id(const TreeFrame& frame);

struct FlameNode {
  std::uint32_t parent = 0;
  std::uint32_t frame = 0;
  Amount total;
  Amount self;  ///< Of the stacks that end here.
};

struct Flame {
  std::vector<FlameNode> nodes;  ///< The first is the root, and a parent comes before its children.
  bool pruned = false;
};

Flame make_flame(const StackTree& tree, std::span<const Leaf> leaves, const FlameView& view);

/// A sample counts once for a function, and once for each of its callers and callees.
struct Neighbours {
  using List = std::vector<std::pair<std::uint32_t, Amount>>;  ///< By frame, the largest first.
  Amount self;
  Amount total;
  List callers;
  List callees;
  List waits;  ///< The frames of the reasons for waiting that are above it.
};

/// `wanted` tells by frame which ones are the function.
Neighbours neighbours_of(const StackTree& tree, std::span<const Leaf> leaves,
                         const std::vector<bool>& wanted);

}  // namespace pmc::query
