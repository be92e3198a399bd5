// SPDX-License-Identifier: GPL-2.0-or-later
// Whoever uses most of a window or a roll-up pays, and no sample is lost.
#include "store/codec/fair_share.h"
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

}  // namespace
}  // namespace made_up
