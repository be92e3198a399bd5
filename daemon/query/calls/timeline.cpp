// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/calls/timeline.h"

#include <algorithm>
#include <map>

namespace pmc::query {
namespace {

class StepAdder : public Visitor {
 public:
  StepAdder(StackTree& tree, Nanos length) : tree_(tree), length_(length) {}

  void begin(const ScannedWindow& window) override {
    run_ = window.run;
    step_ = &steps_[round_down(window.extent.middle(), length_)];
    step_->from = std::min(step_->from, window.extent.from);
    step_->to = std::max(step_->to, window.extent.to);
    step_->seconds.resize(std::max(step_->seconds.size(), window.active.size()));
    for (std::size_t event = 0; event < window.active.size(); ++event) {
      step_->seconds[event] += static_cast<double>(window.active[event]) / kSecond;
    }
  }

  void hit(const Hit& hit) override { step_->sums.add(hit.event, {tree_.node_of(hit, *run_), hit.amount}); }

  std::vector<TimeStep> take_steps() {
    std::vector<TimeStep> steps;
    for (auto& [start, step] : steps_) steps.push_back(std::move(step));
    return steps;
  }

 private:
  StackTree& tree_;
  Nanos length_;
  std::map<WallTime, TimeStep> steps_;
  TimeStep* step_ = nullptr;
  const SourceRun* run_ = nullptr;
};

/// Time that several hosts share has been counted for each of them, and must count once.
void share_out_seconds(Timeline& timeline) {
  const std::vector<EventOverview>& events = timeline.overview.events;
  for (TimeStep& step : timeline.steps) step.seconds.resize(events.size());
  for (std::size_t event = 0; event < events.size(); ++event) {
    double sum = 0;
    for (const TimeStep& step : timeline.steps) sum += step.seconds[event];
    if (sum <= 0) continue;
    for (TimeStep& step : timeline.steps) step.seconds[event] *= events[event].active_seconds / sum;
  }
}

}  // namespace

Timeline read_timeline(History& history, StackTree& tree, Nanos most_steps) {
  StepAdder adder(tree, std::max<Nanos>(history.reach().span / most_steps, 1));
  Timeline timeline{history.scan({Grain::stack, true}, adder)};
  timeline.steps = adder.take_steps();
  share_out_seconds(timeline);
  return timeline;
}

void keep_heaviest(Timeline& timeline, std::size_t most, StackTree& tree) {
  if (most == 0) return;
  std::vector<LeafSums> fewer(timeline.steps.size());
  for (std::size_t event = 0; event < timeline.overview.events.size(); ++event) {
    LeafSums whole;
    for (const TimeStep& step : timeline.steps) {
      for (const Leaf& leaf : step.sums.of(event)) whole.add(0, leaf);
    }
    std::vector<Leaf> kept = whole.of(0);
    keep_heaviest(kept, most, tree);
    for (std::size_t step = 0; step < fewer.size(); ++step) {
      for (Leaf leaf : timeline.steps[step].sums.of(event)) {
        if (!std::ranges::binary_search(kept, leaf.node, {}, &Leaf::node)) leaf.node = tree.other_stacks();
        fewer[step].add(event, leaf);
      }
    }
  }
  for (std::size_t step = 0; step < fewer.size(); ++step) timeline.steps[step].sums = std::move(fewer[step]);
}

}  // namespace pmc::query
