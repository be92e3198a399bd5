// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/browse/flame.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "query/waits.h"

namespace pmc::query {
namespace {

/// Opens the heaviest node first, so that a limit on their number leaves out the smallest.
class FlameBuilder {
 public:
  FlameBuilder(const StackTree& tree, std::span<const Leaf> leaves, const FlameView& view)
      : tree_(tree), view_(view), leaves_(leaves) {
    for (const Leaf& leaf : leaves) {
      const std::size_t first = frames_.size();
      for (std::uint32_t node = leaf.node; node != 0; node = tree.trie().nodes()[node].parent)
        frames_.push_back(tree.trie().nodes()[node].frame);
      if (!view.bottom_up) std::reverse(frames_.begin() + static_cast<std::ptrdiff_t>(first), frames_.end());
      starts_.push_back(frames_.size());
    }
  }

  Flame build() {
    Branch root;
    for (std::uint32_t leaf = 0; leaf < leaves_.size(); ++leaf) add(root, leaf);
    std::vector<Branch> heap;
    const auto offer = [&](std::vector<Branch> branches, std::uint64_t whole) {
      for (Branch& branch : branches) {
        branch.whole = whole;
        if (branch.share() < view_.least_share) {
          flame_.pruned = true;
          continue;
        }
        heap.push_back(std::move(branch));
        std::ranges::push_heap(heap, {}, &Branch::share);
      }
    };
    std::vector<Branch> below = open(root);
    for (const std::uint32_t id : view_.zoom) {
      const auto next = std::ranges::find(
          below, id, [&](const Branch& branch) { return frame_id(tree_.frames()[branch.node.frame]); });
      if (next == below.end()) break;
      const Branch zoomed = std::move(*next);
      below.erase(next);
      offer(std::exchange(below, open(zoomed)), root.node.total.total);
    }
    offer(std::move(below), flame_.nodes.back().total.total);
    while (!heap.empty() && flame_.nodes.size() < view_.most_nodes) {
      std::ranges::pop_heap(heap, {}, &Branch::share);
      const Branch largest = std::move(heap.back());
      heap.pop_back();
      offer(open(largest), largest.whole);
    }
    flame_.pruned = flame_.pruned || !heap.empty();
    return std::move(flame_);
  }

 private:
  /// A node, and the stacks that go through it.
  struct Branch {
    FlameNode node;
    std::size_t depth = 0;
    std::vector<std::uint32_t> leaves;
    std::uint64_t whole = 0;  ///< The total of the zoomed node if it is below that, and else of the root.

    [[nodiscard]] double share() const {
      return static_cast<double>(node.total.total) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
    }
  };

  void add(Branch& branch, std::uint32_t leaf) const {
    branch.leaves.push_back(leaf);
    branch.node.total += leaves_[leaf].amount;
  }

  /// Adds its node to the result, and returns its children.
  std::vector<Branch> open(const Branch& branch) {
    const auto number = static_cast<std::uint32_t>(flame_.nodes.size());
    FlameNode& node = flame_.nodes.emplace_back(branch.node);
    std::vector<Branch> children;
    for (const std::uint32_t leaf : branch.leaves) {
      const std::size_t at = starts_[leaf] + branch.depth;
      if (at == starts_[leaf + 1]) {
        node.self += leaves_[leaf].amount;
        continue;
      }
      std::uint32_t& place = places_[frames_[at]];
      if (place >= children.size() || children[place].node.frame != frames_[at]) {
        place = static_cast<std::uint32_t>(children.size());
        children.push_back({{number, frames_[at]}, branch.depth + 1});
      }
      add(children[place], leaf);
    }
    return children;
  }

  const StackTree& tree_;
  const FlameView& view_;
  std::span<const Leaf> leaves_;
  std::vector<std::uint32_t> frames_;  ///< Of all stacks in turn, each from the root of the view.
  std::vector<std::size_t> starts_{0};
  std::vector<std::uint32_t> places_ =
      std::vector<std::uint32_t>(tree_.frames().size());  ///< Among siblings.
  Flame flame_;
};

Neighbours::List largest_first(const std::map<std::uint32_t, Amount>& sums) {
  Neighbours::List list(sums.begin(), sums.end());
  std::ranges::stable_sort(list, std::greater(), [](const auto& entry) { return entry.second.total; });
  return list;
}

}  // namespace

// FNV-1a.
std::uint32_t frame_id(const TreeFrame& frame) {
  std::uint32_t hash = 2166136261U;
  for (const char byte : frame.module + '\0' + frame.label())
    hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
  return hash;
}

Flame make_flame(const StackTree& tree, std::span<const Leaf> leaves, const FlameView& view) {
  return FlameBuilder(tree, leaves, view).build();
}

Neighbours neighbours_of(const StackTree& tree, std::span<const Leaf> leaves,
                         const std::vector<bool>& wanted) {
  const std::vector<TrieNode>& nodes = tree.trie().nodes();
  const auto is_owner = [&](std::uint32_t frame) {
    return tree.frames()[frame].kind == TreeFrame::Kind::owner;
  };
  Neighbours result;
  std::map<std::uint32_t, Amount> callers;
  std::map<std::uint32_t, Amount> callees;
  std::map<std::uint32_t, Amount> waits;
  for (const Leaf& leaf : leaves) {
    std::set<std::uint32_t> above;
    std::set<std::uint32_t> below;
    bool found = false;
    std::uint32_t top = 0;
    for (std::uint32_t node = leaf.node; node != 0; node = nodes[node].parent) {
      top = nodes[node].frame;
      found = found || wanted[top];
      if (nodes[node].parent == 0) break;
      const std::uint32_t caller = nodes[nodes[node].parent].frame;
      if (wanted[top] && !is_owner(caller)) above.insert(caller);
      if (wanted[caller]) below.insert(top);
    }
    if (!found) continue;
    result.total += leaf.amount;
    if (wanted[nodes[leaf.node].frame]) result.self += leaf.amount;
    for (const std::uint32_t frame : above) callers[frame] += leaf.amount;
    for (const std::uint32_t frame : below) callees[frame] += leaf.amount;
    if (is_owner(top) && tree.frames()[top].module == kWaitKey) waits[top] += leaf.amount;
  }
  result.callers = largest_first(callers);
  result.callees = largest_first(callees);
  result.waits = largest_first(waits);
  return result;
}

}  // namespace pmc::query
