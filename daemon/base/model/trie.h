// SPDX-License-Identifier: GPL-2.0-or-later
// Stacks that share their outer frames, as the store keeps them and as queries add them up.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/model/index.h"

namespace pmc {

/// A stack is known by its innermost node. What a frame's number means is up to the trie's owner.
struct TrieNode {
  std::uint32_t parent = 0;
  std::uint32_t frame = 0;
};

/// The first nodes are the roots, which have no parent and no frame. A parent comes before its children.
class Trie {
 public:
  explicit Trie(std::uint32_t roots = 1) : roots_(roots), nodes_(roots) {}

  /// Adds the node if it is new.
  std::uint32_t child(std::uint32_t parent, std::uint32_t frame);
  [[nodiscard]] const std::vector<TrieNode>& nodes() const { return nodes_; }
  /// The frames from the root down to `node`.
  [[nodiscard]] std::vector<std::uint32_t> path(std::uint32_t node) const;
  /// Gives each node the frame that `same` has for its own, and merges the siblings that are then alike.
  /// Returns each node's new number, which is never above its old one, or nothing if no frame changed.
  std::vector<std::uint32_t> merge(std::span<const std::uint32_t> same);

 private:
  std::uint32_t roots_;
  std::vector<TrieNode> nodes_;
  Index children_;  ///< Of the nodes after the roots.
};

}  // namespace pmc
