// SPDX-License-Identifier: GPL-2.0-or-later
// Waits through roll-ups and bounded scans.
#include "query/waits.h"

#include "base/model/wait.h"
#include "query/calls/stacks.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

Samples waits_for(Wait wait, std::uint64_t count, std::uint8_t flags = 0) {
  return {.function = "schedule",
          .count = count,
          .event = "off-cpu",
          .flags = with_wait(flags, wait),
          .callers = {"main"}};
}

/// Off-cpu comes first, and counts for a third of the time.
Window window_with_waits(WallTime from) {
  Window window = window_of(from,
                            {waits_for(Wait::lock, 5),
                             waits_for(Wait::throttled, 2),
                             waits_for(Wait::sleep, 90, kIdleThread),
                             {.count = 7, .event = "cpu-clock"}},
                            9 * kSecond);
  window.events[0].active = 3 * kSecond;
  return window;
}

}  // namespace

TEST_CASE("roll-ups keep the reason for waiting, and which threads were idle") {
  const TempDir dir;
  store::Writer writer(dir.path(), {}, 0);
  writer.begin_run(run_at(kMidnight));
  for (int index = 0; index < 2; ++index) {
    Window window = window_with_waits(kMidnight + index * 9 * kSecond);
    window.monotonic_from -= kMidnight;
    REQUIRE(writer.append(window));
  }
  for (const auto& [age, level] : {std::pair(kMinute, RollupLevel::window), {8 * kDay, RollupLevel::hour}}) {
    maintain(writer, age);
    CHECK(samples_of(profile_by(dir.path(), {"wait"})) ==
          Sums{{"lock", 10}, {"throttled", 4}, {"sleep", 180}});
    const query::Profile wall = profile_of(
        {.dirs = {dir.path()}, .filter = {.events = {"wall"}, .for_people = true}}, {.by = {"wait"}});
    CHECK(wall.overview.coarsest == level);
    CHECK(totals_of(wall) == Sums{{"running", 14'000}, {"lock", 30'000}, {"throttled", 12'000}});
    CHECK(wall.overview.events.at(0).idle_threads.total == 540'000);
    CHECK(wall.overview.events.at(0).active_seconds == 18);
    // A scaled sample is no surer than it was.
    CHECK(wall.rows.at(0).figures[0].amount.squares == 4 * 3000.0 * 3000.0);
  }
}

TEST_CASE("a bounded scan for one event prefers work to waits, and keeps reasons apart") {
  const TempDir dir;
  record(dir.path(), {window_with_waits(kMidnight)});
  const auto stacks = [&](const std::vector<std::string>& events) {
    query::History history({.dirs = {dir.path()}, .filter = {.events = events}}, kMidnight + kDay);
    history.set_bounds({.bytes = 1U << 20U, .one_event = true});
    query::StackTree tree({.waits_on_top = true}, query::Stackless::nothing);
    const query::StackProfile profile = query::read_stacks(history, tree);
    Sums by_top_frame;
    for (const query::Leaf& leaf : profile.steps.at(0).events.back().leaves)
      by_top_frame[tree.frames()[tree.trie().path(leaf.node).front()].label()] += leaf.amount.total;
    return by_top_frame;
  };
  CHECK(stacks({}) == Sums{{"main", 7000}});
  CHECK(stacks({"wall"}) ==
        Sums{{"running", 7000}, {"lock", 15'000}, {"throttled", 6000}, {"sleep", 270'000}});
}

TEST_CASE("stalls are sure of half of the rows that are shown") {
  const auto arranged = [](std::string_view ranked, std::size_t limit) {
    std::vector<char> rows(ranked.begin(), ranked.end());
    query::put_stalls_first(rows, limit, [](char row) { return row < 'a'; });
    return std::string(rows.begin(), rows.end());
  };
  CHECK(arranged("abcdABC", 4) == "ABabcdC");
  CHECK(arranged("AaBCbD", 4) == "ABCabD");
  CHECK(arranged("abAB", 0) == "ABab");
  CHECK(arranged("aA", 1) == "Aa");
  CHECK(arranged("", 3).empty());
}

}  // namespace made_up
