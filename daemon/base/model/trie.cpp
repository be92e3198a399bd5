// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/model/trie.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pmc::query {

std::uint32_t Trie::child(std::uint32_t parent, std::uint32_t frame) {
  const auto [found, added] =
      children_.try_emplace(std::uint64_t{parent} << 32U | frame, static_cast<std::uint32_t>(nodes_.size()));
  if (added) nodes_.push_back({parent, frame});
  return found->second;
}

std::vector<std::uint32_t> Trie::path(std::uint32_t node) const {
  std::vector<std::uint32_t> frames;
  for (; node != 0; node = nodes_[node].parent) frames.push_back(nodes_[node].frame);
  std::ranges::reverse(frames);
  return frames;
}

std::vector<std::uint32_t> Trie::merge(const std::vector<std::uint32_t>& same) {
  std::vector<std::uint32_t> numbers(nodes_.size());
  if (std::all_of(nodes_.begin() + 1, nodes_.end(),
                  [&](Node node) { return same[node.frame] == node.frame; })) {
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }
  const std::vector<Node> old = std::exchange(nodes_, {Node()});
  children_.clear();
  for (std::size_t node = 1; node < old.size(); ++node) {
    numbers[node] = child(numbers[old[node].parent], same[old[node].frame]);
  }
  return numbers;
}

}  // namespace pmc::query
