// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/model/trie.h"

#include <map>
#include <random>
#include <set>

#include "unit/catch.h"

TEST_CASE("a trie has one node for each path from each root, also after frames are merged") {
  using Path = std::vector<std::uint32_t>;
  const std::uint32_t roots = GENERATE(1U, 2U);
  std::mt19937 dice(roots);
  pmc::Trie trie(roots);
  std::map<std::pair<std::uint32_t, Path>, std::uint32_t> nodes;
  for (int stack = 0; stack < 400; ++stack) {
    const std::uint32_t root = dice() % roots;
    Path path;
    for (std::uint32_t node = root, left = dice() % 8; left > 0; --left) {
      node = trie.child(node, path.emplace_back(dice() % 4));
      REQUIRE(nodes.try_emplace({root, path}, node).first->second == node);
      REQUIRE(trie.path(node) == path);
    }
  }
  CHECK(trie.nodes().size() == roots + nodes.size());
  CHECK(trie.merge(Path{0, 1, 2, 3}).empty());

  const Path same{0, 1, 0, 1};
  const Path numbers = trie.merge(same);
  std::set<std::pair<std::uint32_t, Path>> merged;
  for (const auto& [stack, node] : nodes) {
    Path path = stack.second;
    for (std::uint32_t& frame : path) frame = same[frame];
    REQUIRE(numbers.at(node) <= node);
    REQUIRE(trie.path(numbers[node]) == path);
    merged.emplace(stack.first, path);
  }
  CHECK(trie.nodes().size() == roots + merged.size());
}
