// SPDX-License-Identifier: GPL-2.0-or-later
// How much each event counted in each stack of a range.
#pragma once

#include <vector>

#include "query/calls/stack_tree.h"
#include "query/history.h"

namespace pmc::query {

/// A stack that was sampled, and its figures.
struct Leaf {
  std::uint32_t node = 0;
  Amount amount;
};

class LeafSums {
 public:
  void add(std::size_t event, const Leaf& leaf);
  /// In the order of their nodes.
  [[nodiscard]] std::vector<Leaf> of(std::size_t event) const;
  /// For the numbers that StackTree::settle() gives.
  void renumber(const std::vector<std::uint32_t>& numbers);

 private:
  std::vector<std::unordered_map<std::uint32_t, Amount>> amounts_;
};

struct StackProfile {
  Overview overview;
  StackTree tree;
  std::vector<std::vector<Leaf>> leaves;  ///< By event, in the order of their nodes.
};

/// The result points into the history. Throws Error.
StackProfile read_stacks(History& history, const StackShape& shape);

/// Keeps the `most` heaviest leaves, unless that is 0, and sums the rest up in the tree's other_stacks().
void keep_heaviest(std::vector<Leaf>& leaves, std::size_t most, StackTree& tree);

}  // namespace pmc::query
