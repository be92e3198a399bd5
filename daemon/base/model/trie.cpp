// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/model/trie.h"

#include <algorithm>
#include <utility>

namespace pmc {

std::uint32_t Trie::child(std::uint32_t parent, std::uint32_t frame) {
  const auto matches = [&](std::uint32_t known) {
    return nodes_[roots_ + known].parent == parent && nodes_[roots_ + known].frame == frame;
  };
  const std::uint32_t node =
      roots_ + children_.find_or_add(mix(0, std::uint64_t{parent} << 32U | frame), matches);
  if (node == nodes_.size()) nodes_.push_back({parent, frame});
  return node;
}

std::vector<std::uint32_t> Trie::path(std::uint32_t node) const {
  std::vector<std::uint32_t> frames;
  for (; node >= roots_; node = nodes_[node].parent) frames.push_back(nodes_[node].frame);
  std::ranges::reverse(frames);
  return frames;
}

std::vector<std::uint32_t> Trie::merge(std::span<const std::uint32_t> same) {
  const auto stays = [&](TrieNode node) { return same[node.frame] == node.frame; };
  if (std::all_of(nodes_.begin() + roots_, nodes_.end(), stays)) return {};
  const std::vector<TrieNode> old = std::exchange(*this, Trie(roots_)).nodes_;
  std::vector<std::uint32_t> numbers(old.size());
  for (std::uint32_t node = 0; node < old.size(); ++node) {
    numbers[node] = node < roots_ ? node : child(numbers[old[node].parent], same[old[node].frame]);
  }
  return numbers;
}

}  // namespace pmc
