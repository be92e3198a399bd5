// SPDX-License-Identifier: GPL-2.0-or-later
// What roll-ups keep for explaining a function: all of its events, its hottest instructions and its loads.
#include <cmath>

#include "query/function_samples.h"
#include "query/request.h"
#include "store/codec/codec.h"
#include "store/codec/joins.h"
#include "store/local/schema.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

/// It has room for 582 functions, and for 100 instructions.
constexpr store::Limits kSmallRooms{.max_size = 8U << 20U};

/// The windows follow one another, and end up as one hour.
void roll_up_to_an_hour(const std::string& dir, std::vector<Window> windows,
                        const store::Limits& limits = {}) {
  store::Writer writer(dir, limits, kMidnight);
  Run run = run_at(kMidnight);
  run.sees_loads = true;
  writer.begin_run(run);
  WallTime from = kMidnight;
  for (Window& window : windows) {
    window.from = window.monotonic_from = std::exchange(from, from + window.duration);
    REQUIRE(writer.append(window));
  }
  maintain(writer, kMidnight + 8 * kDay);
}

Window minute_of(const std::vector<Samples>& samples) {
  return window_of(kMidnight, samples, kMinute);
}

/// Makes all samples of a count loads.
void make_loads(Window& window, std::size_t count, Outcome level, std::uint64_t latency,
                std::uint64_t data = 64) {
  const Count& samples = window.counts.at(count);
  window.operations.push_back({samples, level, 0, data, samples.samples * latency});
}

query::Profile profile_where(const std::string& dir, const query::Filter& filter,
                             const query::Breakdown& breakdown) {
  return profile_of({.dirs = {dir}, .filter = filter}, breakdown);
}

std::size_t place_of_event(const query::Profile& profile, const std::string& name) {
  const std::vector<query::EventOverview>& events = profile.overview.events;
  return std::ranges::find(events, name, &query::EventOverview::name) - events.begin();
}

/// Function fN has 40 samples of cycles if 7 divides N and otherwise one, and one of each of four other
/// events.
std::vector<Samples> functions_with_stalls(int functions) {
  std::vector<Samples> all;
  for (int number = 0; number < functions; ++number) {
    const std::string name = "f" + std::to_string(number);
    all.push_back({.function = name, .count = number % 7 == 0 ? 40U : 1U});
    for (const char* event : {"stall.a", "stall.b", "stall.c", "stall.d"})
      all.push_back({.function = name, .event = event});
  }
  return all;
}

void check_functions_have_all_events(const query::Profile& profile, std::uint64_t samples_of_each) {
  REQUIRE(profile.overview.events.size() == 5);
  std::size_t kept = 0;
  std::size_t folded = 0;
  for (const query::Row& row : profile.rows) {
    const bool is_folded = joined(row.labels) == "app [rare functions]";
    ++(is_folded ? folded : kept);
    for (std::size_t event = 0; event < 5 && !is_folded; ++event) {
      const std::uint64_t samples = row.figures[event].amount.samples;
      REQUIRE((samples == samples_of_each || samples == 40 * samples_of_each));
    }
  }
  CHECK(kept > 0);
  CHECK(folded == 1);
}

}  // namespace

TEST_CASE("a function is kept or folded in all of its events together") {
  const TempDir dir;
  SECTION("in a roll-up") {
    const Window window = minute_of(functions_with_stalls(300));
    roll_up_to_an_hour(dir.path(), {window, window}, kSmallRooms);
    check_functions_have_all_events(profile_by(dir.path(), {"function"}), 2);
  }
  SECTION("in a window that is too large") {
    Window window = minute_of(functions_with_stalls(1400));
    Dice dice(1);
    for (Count& count : window.counts) count.total = 1 + dice.below(1ULL << 50U);
    store::Writer writer(dir.path(), {.max_size = 1U << 20U}, kMidnight);
    writer.begin_run(run_at(kMidnight));
    REQUIRE(writer.append(window));
    check_functions_have_all_events(profile_by(dir.path(), {"function"}), 1);
  }
  SECTION("in a query under bounds") {
    const Window window = minute_of(functions_with_stalls(1400));
    record(dir.path(), {window});
    query::History history({.dirs = {dir.path()}}, kMidnight + kDay);
    history.set_bounds({.bytes = 256U << 10U});
    check_functions_have_all_events(query::make_profile(history, {.by = {"function"}}), 1);
  }
}

TEST_CASE("the margins and counted times of rotated events come through roll-ups") {
  const bool stacks = GENERATE(false, true);
  constexpr std::size_t kEvents = 25;
  Dice dice(2);
  std::vector<Window> windows;
  std::array<Amount, kEvents> amounts{};
  std::array<Nanos, kEvents> active{};
  for (int index = 0; index < 12; ++index) {
    std::vector<Samples> all;
    for (std::size_t part = 0; part < 4 * kEvents; ++part) {
      const Samples& added = all.emplace_back(Samples{.count = 1 + dice.below(5),
                                                      .weight = 1000U << dice.below(8),
                                                      .event = "stall." + std::to_string(part % kEvents),
                                                      .offset = part});
      if (stacks) all.back().callers = {"caller" + std::to_string(part % 3)};
      amounts.at(part % kEvents) += {added.count, added.count * added.weight,
                                     static_cast<double>(added.count * added.weight * added.weight)};
    }
    Window& window = windows.emplace_back(window_of(kMidnight, all, 2 * kWindow));
    for (std::size_t event = 0; event < kEvents; ++event)
      active.at(event) += window.events[event].active = 1 + static_cast<Nanos>(dice.below(kWindow));
  }
  const TempDir dir;
  roll_up_to_an_hour(dir.path(), windows);
  const query::Profile profile = profile_by(dir.path(), {"function"});
  REQUIRE(profile.overview.coarsest == RollupLevel::hour);
  const query::Row& row = profile.rows.at(profile.rankings[0].rows.at(0));
  for (std::size_t event = 0; event < kEvents; ++event) {
    const query::Figures& found = row.figures.at(place_of_event(profile, "stall." + std::to_string(event)));
    CHECK(found.amount.samples == amounts.at(event).samples);
    CHECK(found.amount.total == amounts.at(event).total);
    // A window, a minute and an hour each round the squares by up to a sixteenth of a doubling.
    CHECK(std::abs(std::log2(found.amount.squares / amounts.at(event).squares)) <= 3.0 / 16);
    CHECK(found.active_seconds == Approx(static_cast<double>(active.at(event)) / kSecond).epsilon(1e-12));
  }
}

TEST_CASE("addresses that fit come through roll-ups unchanged, with stacks or without") {
  Dice dice(GENERATE(range(0, 4)));
  const bool stacks = GENERATE(false, true);
  std::vector<Window> windows;
  Sums expected;
  for (int index = 0; index < 9; ++index) {
    std::vector<Samples> all = dice.samples(30, 10, stacks);
    for (Samples& each : all) {
      each.function = "f" + std::to_string(dice.below(5));
      each.offset = dice.below(10);
      expected[each.module + " " + each.function + "+0x" + std::to_string(each.offset)] += each.count;
    }
    windows.push_back(window_of(kMidnight, all, 2 * kWindow));
  }
  const TempDir dir;
  roll_up_to_an_hour(dir.path(), windows);
  const query::Profile profile =
      profile_of({.dirs = {dir.path()}}, {.by = {"address"}, .bucket = 1, .totals = query::Totals::beside});
  CHECK(profile.overview.coarsest == RollupLevel::hour);
  CHECK(samples_of(profile) == expected);
  CHECK_FALSE(mentions(profile.overview.warnings, "rolled"));
}

TEST_CASE("a roll-up keeps the hottest instructions of each owner, and the rest stays in its function") {
  std::vector<Samples> all{{.function = "quiet", .offset = 4, .process = "bystander"},
                           {.function = "hot", .count = 900, .offset = 1},
                           {.function = "hot", .count = 500, .offset = 2}};
  for (std::uint64_t offset = 16; offset < 1016; ++offset) {
    all.push_back({.function = "hot", .count = 2, .offset = offset});
    // Another event has more samples at each of its addresses than cycles has at any.
    all.push_back({.function = "stalled", .count = 1000 + offset, .event = "stall.a", .offset = offset});
  }
  const TempDir dir;
  roll_up_to_an_hour(dir.path(), {minute_of(all), minute_of(all)}, kSmallRooms);

  const query::Profile profile =
      profile_where(dir.path(), {.events = {"cycles"}}, {.by = {"address"}, .bucket = 1});
  CHECK(samples_of(profile) ==
        Sums{{"app hot+0x1", 1800}, {"app hot+0x2", 1000}, {"app quiet+0x4", 2}, {"app -", 4000}});
  CHECK(totals_of(profile)["app -"] == 4'000'000);
  CHECK(mentions(profile.overview.warnings,
                 "keeps only the hottest addresses and lines: 4000 of 6802 samples"));
  for (const query::Row& row : profile.rows)
    CHECK(row.figures[0].amount.squares == Approx(1e6 * static_cast<double>(row.figures[0].amount.samples)));

  Sums stalled =
      samples_of(profile_where(dir.path(), {.events = {"stall.a"}}, {.by = {"address"}, .bucket = 1}));
  CHECK(stalled["app stalled+0x3f7"] == 2 * 2015);
  CHECK(stalled.size() == 100 - 3 + 1);

  const query::Profile one = profile_where(
      dir.path(), {.events = {"cycles"}, .patterns = {{"address", {"hot+0x2"}}}, .bucket = 1}, {});
  CHECK(one.overview.events.at(0).amount.samples == 1000);
  CHECK(one.overview.events.at(0).active_seconds == 120);
  CHECK(mentions(one.overview.warnings, "4000 samples have none to match the filter by"));

  query::History history({.dirs = {dir.path()}, .filter = {.patterns = {{"function", {"hot"}}}}}, kMidnight);
  CHECK(query::find_function(history, "hot", {}).samples.by_offset.size() == 2);
}

TEST_CASE("a roll-up keeps loads by level, and by instruction those that wait longest") {
  std::vector<Samples> all{{.function = "chase", .count = 3, .offset = 8},
                           {.function = "chase", .count = 2, .offset = 8, .cpu = 1}};
  for (std::uint64_t offset = 16; offset < 316; ++offset)
    all.push_back({.function = "chase", .count = 20, .offset = offset});
  Window window = minute_of(all);
  make_loads(window, 0, Outcome::memory, 300);
  make_loads(window, 1, Outcome::l2, 12, 128);
  for (std::size_t count = 2; count < all.size(); ++count) make_loads(window, count, Outcome::l1, 0, count);
  const TempDir dir;
  roll_up_to_an_hour(dir.path(), {window, window}, kSmallRooms);

  const query::Profile profile =
      profile_of({.dirs = {dir.path()}}, {.by = {"level", "function", "address"}, .bucket = 1});
  CHECK(profile.overview.coarsest == RollupLevel::hour);
  CHECK(totals_of(profile) == Sums{{"memory app chase chase+0x8", 6000},
                                   {"L2 app chase chase+0x8", 4000},
                                   {"L1 app chase -", 12'000'000}});
  CHECK(profile.rows.at(0).outcomes.at(0).mean_latency() == 300);
  CHECK(profile.rows.at(1).outcomes.at(0).mean_latency() == 12);
  CHECK_FALSE(profile.rows.at(2).outcomes.at(0).mean_latency());
  CHECK(mentions(profile.overview.warnings, "12000 of 12010 loads have none"));

  const query::Profile by_data = profile_by(dir.path(), {"data"});
  CHECK(samples_of(by_data) == Sums{{"- -", 12'010}});
  CHECK(mentions(by_data.overview.warnings, "keeps no data addresses"));
  CHECK(mentions(profile_where(dir.path(), {.patterns = {{"data", {"0x40"}}}}, {}).overview.warnings,
                 "keeps no data addresses, and is left out"));
}

TEST_CASE("the loads of a folded function go with it") {
  std::vector<Samples> all{{.function = "hot", .count = 50}};
  for (int number = 0; number < 700; ++number)
    all.push_back({.function = "f" + std::to_string(number), .offset = 4});
  Window window = minute_of(all);
  for (std::size_t count = 0; count < 5; ++count) make_loads(window, count, Outcome::l3, 40);
  const TempDir dir;
  roll_up_to_an_hour(dir.path(), {window}, kSmallRooms);
  CHECK(samples_of(profile_by(dir.path(), {"level", "function", "address"})) ==
        Sums{{"L3 app hot hot+0x0", 50}, {"L3 app [rare functions] -", 4}});
}

TEST_CASE("--under picks loads by their stacks, and in a roll-up those whose function has no other caller") {
  Window window = minute_of({{.function = "own", .count = 5, .offset = 1, .callers = {"left", "main"}},
                             {.function = "own", .count = 1, .offset = 1, .callers = {"step", "left", "..."}},
                             {.function = "shared", .count = 7, .offset = 2, .callers = {"left", "main"}},
                             {.function = "shared", .count = 9, .offset = 2, .callers = {"right", "main"}}});
  for (std::size_t count = 0; count < 4; ++count) make_loads(window, count, Outcome::memory, 100);
  const auto under_left = [](const TempDir& dir, bool loads) {
    return profile_where(dir.path(), {.patterns = {{"under", {"left"}}}},
                         {.by = {"address"}, .bucket = 1, .loads = loads});
  };
  const TempDir recent;
  Run run = run_at(kMidnight);
  run.sees_loads = true;
  record(recent.path(), {window}, run);
  CHECK(samples_of(under_left(recent, true)) == Sums{{"app own+0x1", 6}, {"app shared+0x2", 7}});

  const TempDir old;
  roll_up_to_an_hour(old.path(), {window});
  CHECK(samples_of(under_left(old, false)) == Sums{{"app own+0x1", 6}, {"app -", 7}});
  CHECK(samples_of(under_left(old, true)) == Sums{{"app own+0x1", 6}});
  CHECK(mentions(under_left(old, true).overview.warnings, "may be under that function unseen"));
}

TEST_CASE("explain gives last week's verdict, with its lines and loads") {
  // An E-core has five slots. Of those of chase, a fifth retire and the rest wait for loads.
  std::vector<Samples> all{{.function = "chase", .count = 40, .event = "mem-loads", .offset = 4}};
  for (const auto& [event, count] :
       std::vector<std::pair<std::string, std::uint64_t>>{{"cycles", 1000},
                                                          {"topdown.gracemont.retired", 1000},
                                                          {"topdown.gracemont.frontend", 1},
                                                          {"topdown.gracemont.backend", 4000},
                                                          {"topdown.gracemont.load-stalls", 800},
                                                          {"topdown.gracemont.memory-scheduler", 1}})
    all.push_back({.function = "chase", .count = count, .event = event, .offset = 7});
  for (Samples& samples : all) samples.callers = {"main"};
  Window window = minute_of(all);
  make_loads(window, 0, Outcome::l3, 50);
  const TempDir dir;
  roll_up_to_an_hour(dir.path(), {window, window});
  for (const query::Filter& filter : {query::Filter(), query::Filter{.patterns = {{"under", {"main"}}}}}) {
    const query::Explanation explanation = query::make_explanation(
        {.selection = {.dirs = {dir.path()}, .filter = filter}, .breakdown = {.by = {"function"}}},
        kMidnight);
    REQUIRE(explanation.overview.coarsest == RollupLevel::hour);
    const query::ExplainedRow& row = explanation.rows.at(0);
    CHECK(row.verdict.bound == query::Bound::memory);
    CHECK(row.verdict.split.value_or(SlotSplit()).bounds_of(SlotPart::memory).value == Approx(0.8));
    CHECK(row.lines.at(0).place == "chase+0x7");
    const query::SlowLoad& load = row.loads.at(0);
    CHECK(std::tie(load.place, load.level, load.loads, load.mean_latency) ==
          std::tuple<std::string, std::string, std::uint64_t, std::optional<double>>("chase+0x4", "L3", 80,
                                                                                     50));
  }
}

TEST_CASE("a late name moves a roll-up's instructions and loads") {
  const store::GroupKey bare{.event = 1, .owner = 1, .code = 7};
  store::Detail detail{
      .groups = {{bare, {5, 50, 500}}},
      .operations = {{{.group = bare, .offset = 0, .outcome = Outcome::l2}, {1, 10, 100}},
                     {{.group = bare, .offset = store::kNoOffset, .outcome = Outcome::l1}, {2, 20, 200}}},
      .instructions = {{{bare, 0}, {4, 40, 400}}}};
  std::string blob = store::encode_detail(detail);
  REQUIRE(store::join_encoded(blob, [](store::Id function) {
    return function == 7 ? std::optional(store::Join{.target = 9, .shift = 0x30}) : std::nullopt;
  }));
  detail = store::decode_detail(blob, store::Depth::all);
  REQUIRE((detail.instructions.size() == 1 && detail.operations.size() == 2));
  CHECK((detail.instructions[0].key.group.code == 9 && detail.instructions[0].key.offset == 0x30));
  CHECK((detail.operations[0].key.group.code == 9 && detail.operations[0].key.offset == 0x30));
  CHECK((detail.operations[1].key.group.code == 9 && detail.operations[1].key.offset == store::kNoOffset));

  detail.instructions[0].amount.samples = 6;
  CHECK_THROWS_AS(store::decode_detail(store::encode_detail(detail), store::Depth::rows), store::Damaged);
}

TEST_CASE("a filter on addresses leaves out what an earlier release rolled up, and says so") {
  const query::Overview overview =
      profile_where(TESTS_DIR "/fixtures/store-3", {.patterns = {{"address", {"*"}}}}, {}).overview;
  CHECK(overview.events.at(0).active_seconds == 120);
  CHECK(mentions(overview.warnings, "rolled up without any addresses or lines is left out"));
}

}  // namespace made_up
