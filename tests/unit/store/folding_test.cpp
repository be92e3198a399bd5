// SPDX-License-Identifier: GPL-2.0-or-later
// Whoever uses most of a window or a roll-up pays, and no sample is lost.
#include "store/codec/fair_share.h"
#include "store/local/schema.h"
#include "store/scan.h"
#include "unit/catch.h"
#include "unit/store/hog.h"

namespace made_up {
namespace {

store::Detail only_detail(const std::string& dir) {
  const auto scan = store::open_scan(dir);
  const std::vector<WindowSpan> windows = scan->windows(scan->hours().at(0));
  REQUIRE(windows.size() == 1);
  return scan->detail(windows[0].id, store::Depth::stacks);
}

TEST_CASE(
    "what is kept fits, an owner within an equal share loses nothing, and the others lose their rarest") {
  Dice dice(3);
  for (int round = 0; round < 40; ++round) {
    constexpr store::Id kOwners = 4;
    const store::Room room{1000 + dice.below(2000), round % 2 == 0};
    std::vector<store::Claim> claims;
    std::array<std::uint64_t, kOwners> used{};
    for (store::Id owner = 0; owner < kOwners; ++owner) {
      for (std::uint64_t left = dice.below(2) == 0 ? dice.below(100) : dice.below(2000); left > 0; --left)
        used[owner] +=
            claims.emplace_back(store::Claim{owner, 1 + (left % 3 == 0 ? 1U : 0U), dice.below(30)}).cost;
    }
    const std::vector<bool> kept = store::keep_fairly(claims, room);
    std::array<std::uint64_t, kOwners> rarest_kept{99, 99, 99, 99};
    std::array<std::uint64_t, kOwners> commonest_lost{};
    std::uint64_t cost = 0;
    for (std::size_t index = 0; index < claims.size(); ++index) {
      const auto [owner, own_cost, samples] = claims[index];
      cost += kept[index] ? own_cost : 0;
      if (kept[index]) rarest_kept[owner] = std::min(rarest_kept[owner], samples);
      if (!kept[index]) commonest_lost[owner] = std::max(commonest_lost[owner], samples);
      if (used[owner] <= room.size / kOwners) REQUIRE(kept[index]);
    }
    CHECK(cost <= room.size);
    if (room.filled) CHECK(cost + 3 * kOwners >= std::min(room.size, store::cost_of(claims)));
    for (store::Id owner = 0; owner < kOwners; ++owner) CHECK(commonest_lost[owner] <= rarest_kept[owner]);
  }
}

TEST_CASE("a hog that poses as thousands of owners does not shrink a bystander's share to nothing") {
  std::vector<store::Claim> claims(30, {0, 1, 1});
  for (store::Id owner = 1; owner < 20'000; ++owner) claims.push_back({owner, 1, 2});
  const std::vector<bool> kept = store::keep_fairly(claims, {2000});
  CHECK(std::count(kept.begin(), kept.begin() + 30, true) == 30);
  CHECK(std::ranges::count(kept, true) <= 2000);
}

TEST_CASE("a window's trie is bounded at the cost of the program whose stacks never repeat") {
  Dice dice(1);
  Sums self{{"c", 20}};
  Window window = window_of(kMidnight, bystander_samples());
  add_hog(window, dice, {.samples = 450, .depth = 1000}, self);
  const TempDir dir;
  record(dir.path(), {window});

  CHECK(only_detail(dir.path()).stacks.nodes.size() <= 400'000);
  const Sums stacks = stacks_of(dir.path());
  CHECK(starting_with(stacks, "start") == bystander_stacks(1));
  CHECK(by_innermost(stacks) == self);
  const auto notes_on = [&](const char* process) {
    const query::Selection selection{.dirs = {dir.path()}, .filter = {.patterns = {{"process", {process}}}}};
    return profile_of(selection, {.by = {"function"}, .totals = query::Totals::beside}).overview.notes;
  };
  CHECK(mentions(notes_on("*"), "all of hog: [rare callers]"));
  CHECK(notes_on("app").empty());
}

TEST_CASE("a roll-up keeps the hottest function, though hundreds of containers share it") {
  std::vector<Samples> samples;
  for (int container = 0; container < 200; ++container) {
    const std::string name = std::to_string(container);
    samples.push_back(
        {.function = "memcpy", .count = 1000, .module = "libc", .build = "cc33", .container = name});
    for (int function = 0; function < 160; ++function)
      samples.push_back({.function = name + "_" + std::to_string(function), .container = name});
  }
  const TempDir dir;
  {
    store::Writer writer(dir.path(), {.keep_windows = kMinute}, kMidnight);
    writer.begin_run(run_at(kMidnight));
    REQUIRE(writer.append(window_of(kMidnight, samples)));
    REQUIRE(writer.append(window_of(kMidnight + kMinute, {{}})));
    maintain(writer, kMidnight + kHour);
  }
  Sums kept = samples_of(profile_by(dir.path(), {"function"}));
  REQUIRE(kept["app [rare functions]"] > 0);
  CHECK(kept["libc memcpy"] == 200'000);
}

TEST_CASE("a roll-up folds the hog's stacks and functions, though the bystander's are rarer") {
  Dice dice(2);
  const TempDir dir;
  store::Writer writer(dir.path(), {.max_size = 8U << 20U}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  Sums self;
  for (int index = 0; index < 3; ++index) {
    Window window = window_of(kMidnight + index * kWindow,
                              index == 1 ? bystander_samples() : std::vector<Samples>{{"main"}});
    add_hog(window, dice, {.samples = 1000, .depth = 5, .functions = 900}, self);
    REQUIRE(writer.append(window));
  }
  maintain(writer, kMidnight + 8 * kDay);

  // An hour has room for 8 MiB / 2 / 720 hours / 10 bytes.
  const store::Detail detail = only_detail(dir.path());
  CHECK(detail.stacks.nodes.size() <= 582 + store::kStackRoots + 2);
  CHECK(detail.groups.size() <= 582);
  const Sums stacks = stacks_of(dir.path());
  CHECK(starting_with(stacks, "start") == bystander_stacks(1));
  std::uint64_t samples = 0;
  for (const auto& [stack, own] : starting_with(stacks, "main;")) samples += own;
  CHECK(samples == 3000);
}

TEST_CASE("a roll-up keeps the commonest stacks whole, and the direct caller of others, through its hour") {
  Dice dice(4);
  const TempDir dir;
  store::Writer writer(dir.path(), {.max_size = 8U << 20U}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  Sums common;
  for (int index = 0; index < 3; ++index) {
    std::vector<Samples> all;
    const auto add = [&](std::vector<std::string> frames, const std::string& caller,
                         const std::string& function) {
      frames.insert(frames.begin(), "main");
      frames.insert(frames.end(), {caller, function});
      all.push_back(sampled(frames));
    };
    for (int number = 0; number < 8; ++number) {
      add(std::vector(12, "c" + std::to_string(number)), "often", "f" + std::to_string(number));
      common[stack_of(all.back())] += all.back().count = 10;
    }
    for (int number = 0; number < 1000; ++number) {
      std::vector<std::string> frames(6);
      for (std::string& frame : frames) frame = "g" + std::to_string(dice.below(12));
      add(frames, number % 4 == 0 ? "copy" : dice.name("h", 100),
          number % 4 == 0 ? "memcpy" : dice.name("f", 150));
    }
    REQUIRE(writer.append(window_of(kMidnight + index * kMinute, all, kMinute)));
  }
  maintain(writer, kMidnight + 8 * kDay);

  const Sums stacks = stacks_of(dir.path());
  CHECK(starting_with(stacks, "main;c") == common);
  std::uint64_t from_copy = 0;
  std::uint64_t folded = 0;
  for (const auto& [stack, samples] : starting_with(stacks, "main;")) {
    from_copy += stack.ends_with(";copy;memcpy") ? samples : 0;
    folded += stack.find("[folded]") != std::string::npos ? samples : 0;
  }
  CHECK(from_copy == 750);
  REQUIRE(folded > 2000);
  CHECK(mentions(profile_of({.dirs = {dir.path()}}, {.by = {"function"}, .totals = query::Totals::beside})
                     .overview.notes,
                 fmt::format("folded in {} samples", folded)));
}

TEST_CASE("an hour keeps to its part of the size limit") {
  constexpr std::uint64_t kLimit = 128U << 20U;
  Dice dice(5);
  const TempDir dir;
  store::Writer writer(dir.path(), {.max_size = kLimit}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  Sums self;
  for (int index = 0; index < 3; ++index) {
    Window window = window_of(kMidnight + index * kMinute, {{}}, kMinute);
    add_hog(window, dice, {.samples = 6000, .depth = 4, .functions = 20'000}, self);
    for (Count& count : window.counts) count.total += dice.below(1ULL << 32U);
    REQUIRE(writer.append(window));
  }
  maintain(writer, kMidnight + 8 * kDay);
  // A month of such hours must fit into half of what headroom and kept builds leave.
  const auto size =
      store::open_for_reading(dir.path())->number("SELECT sum(size) FROM windows WHERE level = 2");
  CHECK(720 * static_cast<std::uint64_t>(size.value()) <= kLimit * 5 / 8 / 2);
  CHECK(samples_of(profile_by(dir.path(), {"module"})) == Sums{{"app", 3}, {"hog", 18'000}});
}

TEST_CASE("a roll-up that is made in several steps is one window") {
  const TempDir dir;
  std::vector<Window> windows;
  for (int index = 0; index < 7; ++index)
    windows.push_back(window_of(kMidnight + index * kWindow, bystander_samples()));
  record(dir.path(), windows);
  for (const WindowId first : {1, 3, 5, 7}) {
    const auto database = store::open_for_writing(dir.path());
    const WindowSpan taken =
        store::run_job(*database, {},
                       {.kind = store::MaintenanceJob::Kind::roll_up, .window = first, .before = first + 2})
            .taken;
    CHECK(std::pair(taken.id, taken.last) == std::pair(first, std::min<WindowId>(first + 1, 7)));
  }
  const auto scan = store::open_scan(dir.path());
  const std::vector<WindowSpan> minutes = scan->windows(scan->hours().at(0));
  REQUIRE(minutes.size() == 2);
  CHECK(std::pair(minutes[0].from, minutes[0].to) == std::pair(kMidnight, kMidnight + kMinute));
  CHECK(stacks_of(dir.path()) == bystander_stacks(7));
}

}  // namespace
}  // namespace made_up
