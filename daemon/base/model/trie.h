// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace pmc::query {

/// A trie of numbers. Node 0 is the root, and a parent comes before its children.
class Trie {
 public:
  struct Node {
    std::uint32_t parent = 0;
    std::uint32_t frame = 0;
  };
  std::uint32_t child(std::uint32_t parent, std::uint32_t frame);
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  /// The frames from the root down to `node`.
  [[nodiscard]] std::vector<std::uint32_t> path(std::uint32_t node) const;
  /// Gives each node the frame that `same` has for its own, and merges the siblings that are then alike.
  /// Returns each node's new number.
  std::vector<std::uint32_t> merge(const std::vector<std::uint32_t>& same);

 private:
  std::vector<Node> nodes_{Node()};
  std::unordered_map<std::uint64_t, std::uint32_t> children_;
};

}  // namespace pmc::query
