// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/timeline.h"

#include <algorithm>
#include <map>

namespace pmc::exports {
namespace {

class StepAdder : public query::Visitor {
 public:
  StepAdder(calls::StackTree& tree, Nanos length) : tree_(tree), length_(length) {}

  void begin(const query::ScannedWindow& window) override {
    run_ = window.run;
    step_ = &steps_[round_down(window.extent.middle(), length_)];
    step_->from = std::min(step_->from, window.extent.from);
    step_->to = std::max(step_->to, window.extent.to);
    step_->seconds.resize(std::max(step_->seconds.size(), window.active.size()));
    for (std::size_t event = 0; event < window.active.size(); ++event) {
      step_->seconds[event] += static_cast<double>(window.active[event]) / kSecond;
    }
  }

  void hit(const query::Hit& hit) override {
    step_->sums.add(hit.event, {tree_.node_of(hit, *run_), hit.amount});
  }

  std::vector<Step> take_steps() {
    std::vector<Step> steps;
    for (auto& [start, step] : steps_) steps.push_back(std::move(step));
    return steps;
  }

 private:
  calls::StackTree& tree_;
  Nanos length_;
  std::map<WallTime, Step> steps_;
  Step* step_ = nullptr;
  const query::SourceRun* run_ = nullptr;
};

/// Time that several hosts share has been counted for each of them, and must count once.
void share_out_seconds(Timeline& timeline) {
  const std::vector<query::EventOverview>& events = timeline.overview.events;
  for (Step& step : timeline.steps) step.seconds.resize(events.size());
  for (std::size_t event = 0; event < events.size(); ++event) {
    double sum = 0;
    for (const Step& step : timeline.steps) sum += step.seconds[event];
    if (sum <= 0) continue;
    for (Step& step : timeline.steps) step.seconds[event] *= events[event].active_seconds / sum;
  }
}

}  // namespace

Timeline read_timeline(query::History& history, calls::StackTree& tree, Nanos most_steps) {
  StepAdder adder(tree, std::max<Nanos>(history.reach().span / most_steps, 1));
  Timeline timeline{history.scan({query::Grain::stack, true}, adder)};
  timeline.steps = adder.take_steps();
  share_out_seconds(timeline);
  return timeline;
}

void keep_heaviest(Timeline& timeline, std::size_t most, calls::StackTree& tree) {
  if (most == 0) return;
  std::vector<calls::LeafSums> fewer(timeline.steps.size());
  for (std::size_t event = 0; event < timeline.overview.events.size(); ++event) {
    calls::LeafSums whole;
    for (const Step& step : timeline.steps) {
      for (const calls::Leaf& leaf : step.sums.of(event)) whole.add(0, leaf);
    }
    std::vector<calls::Leaf> kept = whole.of(0);
    calls::keep_heaviest(kept, most, tree);
    for (std::size_t step = 0; step < fewer.size(); ++step) {
      for (calls::Leaf leaf : timeline.steps[step].sums.of(event)) {
        if (!std::ranges::binary_search(kept, leaf.node, {}, &calls::Leaf::node))
          leaf.node = tree.other_stacks();
        fewer[step].add(event, leaf);
      }
    }
  }
  for (std::size_t step = 0; step < fewer.size(); ++step) timeline.steps[step].sums = std::move(fewer[step]);
}

}  // namespace pmc::exports
