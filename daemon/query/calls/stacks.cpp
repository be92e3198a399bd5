// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/stacks.h"

#include <algorithm>
#include <map>
#include <utility>

#include "query/browse/timeline.h"

namespace pmc::query {
namespace {

/// Gives the leaves their nodes' new `numbers`, if there are any, sorts them, and adds up those of one node.
void coalesce(std::vector<Leaf>& leaves, std::span<const std::uint32_t> numbers = {}) {
  for (Leaf& leaf : leaves) leaf.node = numbers.empty() ? leaf.node : numbers[leaf.node];
  std::ranges::sort(leaves, {}, &Leaf::node);
  std::size_t kept = 0;
  for (const Leaf& leaf : leaves) {
    if (kept > 0 && leaves[kept - 1].node == leaf.node) {
      leaves[kept - 1].amount += leaf.amount;
    } else {
      leaves[kept++] = leaf;
    }
  }
  leaves.resize(kept);
}

class StackAdder : public Visitor {
 public:
  StackAdder(StackTree& tree, Nanos step_length, std::span<const WallTime> cuts)
      : tree_(tree), step_length_(step_length), cuts_(cuts) {}

  void begin(const ScannedWindow& window) override {
    run_ = window.run;
    open_ = &steps_[step_length_ == 0 ? 0 : step_holding(window.span.middle(), step_length_, cuts_)];
    TimeStep& step = open_->step;
    step.from = std::min(step.from, window.span.from);
    step.to = std::max(step.to, window.span.to);
    step.events.resize(std::max(step.events.size(), window.active.size()));
    for (std::size_t event = 0; event < window.active.size(); ++event) {
      step.events[event].seconds += static_cast<double>(window.active[event]) / kSecond;
    }
  }

  void hit(const Hit& hit) override {
    if (hit.event >= open_->sums.size()) open_->sums.resize(hit.event + 1);
    open_->sums[hit.event][tree_.node_of(hit, *run_)] += hit.amount;
  }

  std::vector<TimeStep> take_steps(std::size_t events) {
    const std::vector<std::uint32_t> numbers = tree_.settle();
    std::vector<TimeStep> steps;
    for (auto& [start, open] : steps_) {
      TimeStep& step = steps.emplace_back(std::move(open.step));
      step.events.resize(events);
      for (std::size_t event = 0; event < open.sums.size(); ++event) {
        std::vector<Leaf>& leaves = step.events[event].leaves;
        leaves.reserve(open.sums[event].size());
        for (const auto& [node, amount] : std::exchange(open.sums[event], {}))
          leaves.push_back({node, amount});
        coalesce(leaves, numbers);
      }
    }
    return steps;
  }

 private:
  struct OpenStep {
    TimeStep step;
    std::vector<std::unordered_map<std::uint32_t, Amount>> sums;  ///< By event and node.
  };

  StackTree& tree_;
  Nanos step_length_;
  std::span<const WallTime> cuts_;
  std::map<WallTime, OpenStep> steps_;
  OpenStep* open_ = nullptr;
  const SelectedRun* run_ = nullptr;
};

}  // namespace

StackProfile read_stacks(History& history, StackTree& tree, Nanos most_steps,
                         std::span<const WallTime> cuts) {
  StackAdder adder(tree, most_steps == 0 ? 0 : std::max<Nanos>(history.reach().span / most_steps, 1), cuts);
  StackProfile profile{
      history.scan({.grain = Grain::stack, .each_window = most_steps != 0, .fields = tree.fields()}, adder)};
  const std::vector<EventOverview>& events = profile.overview.events;
  profile.steps = adder.take_steps(events.size());
  // Time that several hosts share has been counted for each of them, and must count once.
  for (std::size_t event = 0; event < events.size(); ++event) {
    double sum = 0;
    for (const TimeStep& step : profile.steps) sum += step.events[event].seconds;
    if (sum <= 0) continue;
    for (TimeStep& step : profile.steps) step.events[event].seconds *= events[event].active_seconds / sum;
  }
  return profile;
}

void keep_heaviest(StackProfile& profile, std::size_t most, StackTree& tree) {
  for (std::size_t event = 0; most != 0 && event < profile.overview.events.size(); ++event) {
    std::vector<Leaf> all;
    for (const TimeStep& step : profile.steps) {
      all.insert(all.end(), step.events[event].leaves.begin(), step.events[event].leaves.end());
    }
    coalesce(all);
    if (all.size() <= most) continue;
    std::ranges::stable_sort(all, std::greater(), [](const Leaf& leaf) { return leaf.amount.total; });
    const std::uint32_t other = tree.other_stacks();
    std::vector<std::uint32_t> numbers(tree.trie().nodes().size(), other);
    for (const Leaf& leaf : std::span(all).first(most)) numbers[leaf.node] = leaf.node;
    for (TimeStep& step : profile.steps) coalesce(step.events[event].leaves, numbers);
  }
}

}  // namespace pmc::query
