// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/stacks.h"

#include <algorithm>
#include <utility>

namespace pmc::query {
namespace {

class LeafAdder : public Visitor {
 public:
  explicit LeafAdder(StackTree& tree) : tree_(tree) {}

  void begin(const ScannedWindow& window) override { run_ = window.run; }
  void hit(const Hit& hit) override { sums_.add(hit.event, {tree_.node_of(hit, *run_), hit.amount}); }
  LeafSums& sums() { return sums_; }

 private:
  StackTree& tree_;
  const SourceRun* run_ = nullptr;
  LeafSums sums_;
};

}  // namespace

void LeafSums::add(std::size_t event, const Leaf& leaf) {
  if (event >= amounts_.size()) amounts_.resize(event + 1);
  amounts_[event][leaf.node] += leaf.amount;
}

std::vector<Leaf> LeafSums::of(std::size_t event) const {
  if (event >= amounts_.size()) return {};
  std::vector<Leaf> leaves;
  for (const auto& [node, amount] : amounts_[event]) leaves.push_back({node, amount});
  std::ranges::sort(leaves, {}, &Leaf::node);
  return leaves;
}

void LeafSums::renumber(const std::vector<std::uint32_t>& numbers) {
  if (numbers.back() == numbers.size() - 1) return;  // No node was merged.
  for (auto& amounts : amounts_) {
    for (const auto& [node, amount] : std::exchange(amounts, {})) amounts[numbers[node]] += amount;
  }
}

StackProfile read_stacks(History& history, const StackShape& shape) {
  StackProfile stacks{{}, StackTree(shape)};
  LeafAdder adder(stacks.tree);
  stacks.overview = history.scan({Grain::stack}, adder);
  adder.sums().renumber(stacks.tree.settle());
  for (std::size_t event = 0; event < stacks.overview.events.size(); ++event) {
    stacks.leaves.push_back(adder.sums().of(event));
  }
  if (shape.detail >= FrameDetail::address) warn_of_skid(stacks.overview);
  return stacks;
}

void keep_heaviest(std::vector<Leaf>& leaves, std::size_t most, StackTree& tree) {
  if (most == 0 || leaves.size() <= most) return;
  std::ranges::sort(leaves, [](const Leaf& a, const Leaf& b) {
    return std::pair(b.amount.total, a.node) < std::pair(a.amount.total, b.node);
  });
  Leaf rest{tree.other_stacks()};
  for (; leaves.size() > most; leaves.pop_back()) rest.amount += leaves.back().amount;
  leaves.push_back(rest);
  std::ranges::sort(leaves, {}, &Leaf::node);
}

}  // namespace pmc::query
