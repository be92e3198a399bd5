// SPDX-License-Identifier: GPL-2.0-or-later
// Call trees and inclusive totals.
#include <set>

#include "query/calls/call_report.h"
#include "query/namesakes.h"
#include "unit/catch.h"
#include "unit/store/made_up_stacks.h"

namespace made_up {
namespace {

using query::CallView;

/// By path: the self and the inclusive figure, and how often the function called itself in a row.
using Tree = std::map<std::string, std::array<std::uint64_t, 3>>;

Tree tree_of(const query::Profile& profile, std::size_t event = 0, bool totals = false) {
  Tree tree;
  std::map<query::Label, std::string> paths{{query::Label(), ""}};
  for (const std::size_t index : profile.rankings.at(event).rows) {
    const auto& labels = profile.rows[index].labels;
    const std::string above = paths.at(labels[query::kParentLabel]);  // A parent is listed first.
    const std::string path =
        above + (above.empty() ? "" : ";") + std::get<std::string>(labels[query::kFunctionLabel]);
    paths[labels[query::kNodeLabel]] = path;
    REQUIRE(std::get<std::int64_t>(labels[query::kDepthLabel]) == std::ranges::count(path, ';'));
    const auto& [self, seconds, inclusive] = profile.rows[index].figures[event];
    const auto recursion = static_cast<std::uint64_t>(std::get<std::int64_t>(labels[query::kRecursionLabel]));
    REQUIRE(!tree.contains(path));
    tree[path] = {totals ? self.total : self.samples, totals ? inclusive.total : inclusive.samples,
                  recursion};
  }
  return tree;
}

Tree tree_of(StackStore& store, const query::CallQuery& query) {
  return tree_of(query::make_call_report(store.history(), query));
}

std::vector<Samples> example_calls() {
  return {sampled({"main", "parse", "copy"}, 30),
          sampled({"main", "parse"}, 10),
          sampled({"main", "walk", "walk", "walk", "copy"}, 20),
          sampled({"main", "walk"}, 5),
          sampled({"main", "even", "odd", "even", "odd"}, 15),
          sampled({"...", "walk", "walk"}, 12),
          sampled({"poll"}, 8)};
}

/// Works on the text of one stack at a time. Recursion is the deepest in any event.
Tree naive_tree(const std::vector<Samples>& all, const query::CallQuery& query, const std::string& event) {
  Tree tree;
  for (const Samples& samples : all) {
    Names stack = shown_stack(samples);
    if (query.view == CallView::callers) std::ranges::reverse(stack);
    if (query.view != CallView::tree) stack.erase(stack.begin(), std::ranges::find(stack, query.function));
    const std::uint64_t total = samples.event == event ? samples.count * samples.weight : 0;
    Names path;
    for (auto first = stack.begin(); first != stack.end() && path.size() <= query.depth;) {
      const auto next = std::find_if(first, stack.end(), [&](const auto& name) { return name != *first; });
      path.push_back(*first);
      auto& [self, inclusive, recursion] = tree[path_text(path)];
      if (query.view == CallView::callers ? samples.function == query.function : next == stack.end())
        self += total;
      inclusive += total;
      recursion = std::max<std::uint64_t>(recursion, next - first - 1);
      first = next;
    }
  }
  std::erase_if(tree, [](const auto& node) { return node.second[1] == 0; });
  return tree;
}

Sums inclusive_samples(StackStore& store, const std::string& key, std::size_t event = 0) {
  const query::Profile profile =
      query::make_profile(store.history(), {.by = {key}, .totals = query::Totals::ranked});
  Sums sums;
  for (const std::size_t row : profile.rankings.at(event).rows) {
    sums[joined(profile.rows[row].labels)] = profile.rows[row].figures[event].inclusive.samples;
  }
  return sums;
}

}  // namespace

TEST_CASE("a call tree folds direct recursion, and keeps cut stacks and missing ones apart") {
  StackStore store({example_calls()});
  CHECK(tree_of(store, {}) == Tree{{"main", {0, 80, 0}},
                                   {"main;parse", {10, 40, 0}},
                                   {"main;parse;copy", {30, 30, 0}},
                                   {"main;walk", {5, 25, 2}},
                                   {"main;walk;copy", {20, 20, 0}},
                                   {"main;even", {0, 15, 0}},
                                   {"main;even;odd", {0, 15, 0}},
                                   {"main;even;odd;even", {0, 15, 0}},
                                   {"main;even;odd;even;odd", {15, 15, 0}},
                                   {"[truncated]", {0, 12, 0}},
                                   {"[truncated];walk", {12, 12, 1}},
                                   {"[no stack]", {0, 8, 0}},
                                   {"[no stack];poll", {8, 8, 0}}});
}

TEST_CASE("callers start from a function's innermost call, and callees from its outermost") {
  StackStore store({example_calls()});
  CHECK(tree_of(store, {CallView::callers, "walk"}) ==
        Tree{{"walk", {17, 37, 2}}, {"walk;main", {5, 25, 0}}, {"walk;[truncated]", {12, 12, 0}}});
  CHECK(tree_of(store, {CallView::callees, "odd"}) ==
        Tree{{"odd", {0, 15, 0}}, {"odd;even", {0, 15, 0}}, {"odd;even;odd", {15, 15, 0}}});
  CHECK(message_of<Error>([&] {
          tree_of(store, {CallView::callers, "wlak"});
        }).starts_with("no function 'wlak'"));
}

TEST_CASE("a limit or a least share keeps the heaviest nodes") {
  StackStore store({example_calls()});
  const Tree heaviest{{"main", {0, 80, 0}}, {"main;parse", {10, 40, 0}}, {"main;parse;copy", {30, 30, 0}}};
  const query::Profile profile = query::make_call_report(store.history(), {.limit = 3});
  CHECK(tree_of(profile) == heaviest);
  CHECK(profile.rankings[0].rows_left_out == 10);
  CHECK(tree_of(store, {.least_share = 0.28}) == heaviest);
}

TEST_CASE("a table counts a sample once for each row in its stack") {
  StackStore store({example_calls()});
  CHECK(inclusive_samples(store, "function") == Sums{{"app main", 80},
                                                     {"app copy", 50},
                                                     {"app parse", 40},
                                                     {"app walk", 37},
                                                     {"app even", 15},
                                                     {"app odd", 15},
                                                     {"app poll", 8}});
  CHECK(inclusive_samples(store, "module") == Sums{{"app", 100}});
}

TEST_CASE("trees and totals of random stacks in two builds are those of a naive count") {
  Dice dice(GENERATE(1, 2, 3));
  const std::vector<Samples> first = recursive_samples(dice, 60);
  std::vector<Samples> all = recursive_samples(dice, 60);
  StackStore store({first, all});
  all.insert(all.end(), first.begin(), first.end());
  const Names events{"cycles", "instructions"};

  for (const CallView view : {CallView::tree, CallView::callers, CallView::callees}) {
    for (const std::size_t depth : {std::size_t{0}, std::size_t{2}, SIZE_MAX}) {
      const query::CallQuery query{view, view == CallView::tree ? "" : "f1", {}, depth};
      const query::Profile profile = query::make_call_report(store.history(), query);
      for (std::size_t event = 0; event < events.size(); ++event) {
        CAPTURE(view, depth, event);
        CHECK(tree_of(profile, event, true) == naive_tree(all, query, events[event]));
      }
    }
  }
  for (std::size_t event = 0; event < events.size(); ++event) {
    Sums expected;
    for (const Samples& samples : all) {
      const Names stack = shown_stack(samples);
      for (const std::string& name : std::set(stack.begin(), stack.end())) {
        if (samples.event == events[event] && name != "[truncated]") expected["app " + name] += samples.count;
      }
    }
    CHECK(inclusive_samples(store, "function", event) == expected);
  }
}

TEST_CASE("namesakes get tags throughout their scope, and a tag finds its function again") {
  const Module old_build{ModuleKind::file, "build-id:01", "app"};
  const Module new_build{ModuleKind::file, "build-id:02", "app"};
  const query::Code first{&old_build, "step(int)", 0x10};
  const query::Code second{&old_build, "step(int)", 0x20};
  const query::Code rebuilt{&new_build, "step(int)", 0x30};
  using Tags = std::map<std::size_t, std::string>;
  const auto tags = [](const std::vector<query::ScopedCode>& all) {
    return query::namesake_tags(all, false);
  };
  CHECK(tags({{&first, "a"}, {&first, "a"}, {&rebuilt, "a"}}).empty());
  CHECK(tags({{&first, "a"}, {}, {&second, "a"}, {&rebuilt, "b"}}) == Tags{{0, "0x10"}, {2, "0x20"}});
  CHECK(tags({{&first, "a"}, {&second, "a"}, {&rebuilt, "a"}}) ==
        Tags{{0, "0x10"}, {1, "0x20"}, {2, "0x30"}});

  for (const char* pattern : {"step", "step(int) [0x10]", "step [0x10]"})
    CHECK(query::is_named_by(pattern, first, false));
  // The code has no line cache, so a look for its source file would crash.
  for (const char* pattern : {"step [0x20]", "step [util.c]", "step []", "stop [0x10]"})
    CHECK(!query::is_named_by(pattern, first, false));
  CHECK(query::without_tag("step [net/util.c]") == "step");
  CHECK(query::without_tag("f() [clone .cold] [0x10]") == "f() [clone .cold]");
  CHECK(query::without_tag("f() [clone .cold]") == "f() [clone .cold]");
}

}  // namespace made_up
