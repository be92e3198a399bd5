// SPDX-License-Identifier: GPL-2.0-or-later
// What the served page is made from: flame graphs, a function's neighbours, timelines and previews.
#include <set>

#include "query/browse/flame.h"
#include "query/browse/timeline.h"
#include "unit/catch.h"
#include "unit/store/made_up_stacks.h"

namespace made_up {
namespace {

/// Random stacks of cycles, as a tree and as the lists of names that they were made from.
struct RandomStacks {
  explicit RandomStacks(std::uint64_t seed) {
    Dice dice(seed);
    all = recursive_samples(dice, 80);
    std::erase_if(all, [](const Samples& samples) { return samples.event != "cycles"; });
    store.emplace(std::vector<std::vector<Samples>>{all});
    leaves = query::read_stacks(store->history(), tree).steps.at(0).events.at(0).leaves;
  }

  /// The samples of each path from the root.
  [[nodiscard]] Sums paths(bool bottom_up) const {
    Sums sums;
    for (const Samples& samples : all) {
      Names stack = shown_stack(samples);
      if (bottom_up) std::ranges::reverse(stack);
      for (; !stack.empty(); stack.pop_back()) sums[path_text(stack)] += samples.count;
    }
    return sums;
  }

  [[nodiscard]] Sums paths(const query::Flame& flame) const {
    Sums sums;
    std::vector<Names> stacks(1);
    for (const query::FlameNode& node : std::span(flame.nodes).subspan(1)) {
      Names stack = stacks.at(node.parent);
      stack.push_back(tree.frames()[node.frame].label());
      sums[path_text(stacks.emplace_back(stack))] += node.total.samples;
    }
    return sums;
  }

  std::vector<Samples> all;
  std::optional<StackStore> store;
  query::StackTree tree{{}, query::Stackless::nothing};
  std::vector<query::Leaf> leaves;
};

/// Windows in which `early` runs for the first half and `late` for the second, a hundred samples in each.
std::vector<Window> two_halves(int count) {
  std::vector<Window> windows;
  windows.reserve(count);
  for (int index = 0; index < count; ++index)
    windows.push_back(window_of(kMidnight + index * kWindow, {{index < count / 2 ? "early" : "late", 100}}));
  return windows;
}

}  // namespace

TEST_CASE("a flame graph has every path of random stacks, either way round") {
  const RandomStacks stacks(GENERATE(1, 2, 3));
  const bool bottom_up = GENERATE(false, true);
  const query::Flame whole = query::make_flame(stacks.tree, stacks.leaves, {.bottom_up = bottom_up});
  CHECK(stacks.paths(whole) == stacks.paths(bottom_up));
  CHECK_FALSE(whole.pruned);

  const query::Flame top =
      query::make_flame(stacks.tree, stacks.leaves, {.bottom_up = bottom_up, .most_nodes = 10});
  CHECK((top.pruned && top.nodes.size() == 10));
  const auto weight = [](const query::FlameNode& node) { return node.total.total; };
  const std::uint64_t least = weight(std::ranges::min(top.nodes, {}, weight));
  CHECK(std::ranges::count_if(whole.nodes, [&](const auto& node) { return weight(node) > least; }) < 10);
}

TEST_CASE("a sample counts once for each caller and callee, however it recurses") {
  const RandomStacks stacks(GENERATE(1, 2, 3));
  const std::string function = stacks.all.front().function;
  Sums expected;
  for (const Samples& samples : stacks.all) {
    const Names stack = shown_stack(samples);
    std::set<std::string> counted;
    for (std::size_t depth = 0; depth < stack.size(); ++depth) {
      if (stack[depth] != function) continue;
      counted.insert({"total", "from " + stack.at(depth - 1),
                      depth + 1 < stack.size() ? "to " + stack[depth + 1] : "self"});
    }
    for (const std::string& name : counted) expected[name] += samples.count;
  }
  std::vector<bool> wanted;
  for (const query::TreeFrame& frame : stacks.tree.frames()) wanted.push_back(frame.label() == function);
  const query::Neighbours found = query::neighbours_of(stacks.tree, stacks.leaves, wanted);
  Sums sums{{"self", found.self.samples}, {"total", found.total.samples}};
  for (const auto& [frame, amount] : found.callers)
    sums["from " + stacks.tree.frames()[frame].label()] += amount.samples;
  for (const auto& [frame, amount] : found.callees)
    sums["to " + stacks.tree.frames()[frame].label()] += amount.samples;
  CHECK(sums == expected);
}

TEST_CASE("a timeline names a spike beside what is always large, and loses no event") {
  const TempDir dir;
  std::vector<Window> windows;
  for (int index = 0; index < 100; ++index) {
    std::vector<Samples> all{{.count = 100, .process = "large"}, {.count = 10, .process = "steady"}};
    if (index == 40) all.push_back({.count = 300, .process = "spike"});
    windows.push_back(window_of(kMidnight + index * kWindow, all));
  }
  record(dir.path(), windows);
  query::History history({.dirs = {dir.path()}}, kMidnight + kDay);
  const query::Timeline timeline =
      query::make_timeline(history, query::filter_key_named("process"), "", 100, 2);
  CHECK(timeline.series == std::vector<query::Label>{"large", "spike"});
  REQUIRE(timeline.steps.size() == 100);
  CHECK(timeline.steps[39].totals == std::vector<std::uint64_t>{100'000, 0, 10'000});
  CHECK(timeline.steps[40].totals == std::vector<std::uint64_t>{100'000, 300'000, 10'000});
}

TEST_CASE("a preview is spread over its range, and has the rates of all of it") {
  const TempDir one;
  const TempDir other;
  record(one.path(), two_halves(200));
  record(other.path(), two_halves(200), run_at(kMidnight, "beta"));
  const std::size_t hosts = GENERATE(1, 2);
  query::Selection selection{.dirs = {one.path(), other.path()}, .preview_bytes = 4096};
  selection.dirs.resize(hosts);
  const query::Profile profile = profile_of(selection, {.by = {"function"}});
  const auto [read, stored] = profile.overview.preview;
  CHECK((stored == 200 * hosts && read >= 4 && read < stored / 2));
  const Sums samples = samples_of(profile);
  REQUIRE(samples.size() == 2);
  const auto [early, late] = std::minmax(samples.begin()->second, samples.rbegin()->second);
  CHECK(late - early <= 200 * hosts);
  const query::EventOverview& event = profile.overview.events.at(0);
  CHECK(std::lround(query::per_second(event.amount, event.active_seconds)) ==
        std::lround(10'000.0 * static_cast<double>(hosts)));
  CHECK(profile.overview.to - profile.overview.from == 200 * kWindow);
}

}  // namespace made_up
