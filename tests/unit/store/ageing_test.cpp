// SPDX-License-Identifier: GPL-2.0-or-later
// History ages by the time that writers have seen pass, whatever the wall clock shows.
#include "store/local/local_scan.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

/// The level of each window that is still stored, by its number from 1.
using Levels = std::map<WindowId, RollupLevel>;

Levels levels_in(const std::string& dir) {
  Levels levels;
  store::LocalScan reader(dir);
  for (const WindowSpan& hour : reader.hours()) {
    for (const WindowSpan& window : reader.windows(hour)) {
      for (WindowId id = window.id; id <= window.last; ++id) levels[id] = window.level;
    }
  }
  return levels;
}

Window dated_window(WallTime from, Nanos monotonic, Nanos duration, const std::vector<Samples>& all = {{}}) {
  Window window = window_of(from, all, duration);
  window.monotonic_from = monotonic;
  return window;
}

/// 0 to 2 are the levels, and 3 is deleted.
int stage_of(const Levels& levels, WindowId id) {
  return levels.contains(id) ? static_cast<int>(levels.at(id)) : 3;
}

int stage_at(Nanos age, const store::Limits& limits) {
  return age > limits.keep ? 3 : age > limits.keep_minutes ? 2 : age > limits.keep_windows ? 1 : 0;
}

/// An hour, and the half of a two-hour window that may reach out of it.
constexpr Nanos kLongestRollup = 2 * kHour;

Nanos any_error(Dice& dice) {
  constexpr std::array kErrors{Nanos{0}, 31 * kDay, -31 * kDay, 3650 * kDay, -kMidnight, -kHour, 3 * kDay};
  return kErrors.at(dice.below(kErrors.size()));
}

}  // namespace

TEST_CASE("no clock makes a store keep less than a right one does, or than its limits promise") {
  const std::uint64_t seed = GENERATE(range(0, 8));
  CAPTURE(seed);
  Dice dice(seed);
  const store::Limits limits{
      .keep = 20 * kHour, .keep_windows = 3 * kHour, .keep_minutes = 8 * kHour, .reserve = false};
  const TempDir right;
  const TempDir wrong;
  struct End {
    WallTime truly = 0;
    Nanos uptime = 0;  ///< The time for which daemons had run.
  };
  std::vector<End> ends;
  End now{kMidnight, 0};
  for (int boot = 0; boot < 8; ++boot) {
    now.truly += static_cast<Nanos>(dice.below(boot % 3 == 2 ? 90 * kDay : kMinute));
    auto monotonic = static_cast<Nanos>(dice.below(100 * kDay));
    Nanos error = any_error(dice);
    store::Writer twin(right.path(), limits, monotonic);
    store::Writer writer(wrong.path(), limits, monotonic);
    twin.begin_run(run_at(now.truly));
    writer.begin_run(run_at(now.truly + error));
    for (int index = 0; index < 8; ++index) {
      if (dice.below(4) == 0) error = any_error(dice);
      const Nanos duration = 1 + static_cast<Nanos>(dice.below(index % 2 == 0 ? 2 * kHour : kWindow));
      REQUIRE(twin.append(dated_window(now.truly, monotonic, duration)));
      REQUIRE(writer.append(dated_window(now.truly + error, monotonic, duration)));
      now = ends.emplace_back(End{now.truly + duration, now.uptime + duration});
      maintain(twin, monotonic += duration);
      maintain(writer, monotonic);

      // A window gets its next stage at a limit, or a little later with those of its minute or hour.
      const Levels kept = levels_in(wrong.path());
      const Levels kept_by_twin = levels_in(right.path());
      for (WindowId id = 1; id <= std::ssize(ends); ++id) {
        const Nanos seen_age = now.uptime - ends[id - 1].uptime;
        const int latest = stage_at(seen_age, limits);
        const int earliest = stage_at(seen_age - kLongestRollup, limits);
        CAPTURE(id, seen_age);
        REQUIRE(stage_of(kept, id) <= latest);
        REQUIRE(stage_of(kept, id) >= earliest);
        REQUIRE(stage_of(kept, id) <= stage_at(now.truly - ends[id - 1].truly, limits));
        if (earliest == latest) REQUIRE(stage_of(kept, id) == stage_of(kept_by_twin, id));
      }
    }
  }
  CHECK(levels_in(wrong.path()).size() < ends.size());
}

TEST_CASE("room is made in the order of writing, whatever the dates") {
  const Nanos error = GENERATE(3650 * kDay, -3650 * kDay);
  Dice dice(3);
  const TempDir dir;
  constexpr int kPerRun = 20;
  for (int run = 0; run < 4; ++run) {
    store::Writer writer(dir.path(), {.max_size = store::kSmallestStore}, 0);
    const WallTime started = kMidnight + run * kHour + (run % 2 == 0 ? error : 0);
    writer.begin_run(run_at(started));
    for (int index = 0; index < kPerRun; ++index) {
      const Window window =
          dated_window(started + index * kMinute, index * kMinute, kMinute, dice.samples(40, 1000, false));
      REQUIRE(writer.append(with_ballast(window, 8000)));
      maintain(writer, (index + 1) * kMinute);
    }
  }
  const Levels kept = levels_in(dir.path());
  CHECK(kept.begin()->first > kPerRun);
  CHECK(kept.rbegin()->first == 4 * kPerRun);
  CHECK(kept.rbegin()->first - kept.begin()->first + 1 == static_cast<std::int64_t>(kept.size()));
}

TEST_CASE("a step of the clock neither ages, loses, doubles nor merges a sample") {
  const Nanos step = GENERATE(-kHour, -15 * kSecond, 400 * kDay);
  const TempDir dir;
  store::Writer writer(dir.path(), {}, 0);
  writer.begin_run(run_at(kMidnight));
  for (int index = 0; index < 6; ++index) {
    writer.append(dated_window(kMidnight + index * kWindow + (index > 2 ? step : 0), index * kWindow, kWindow,
                               {{.count = 10}}));
  }
  for (const auto& [age, level] : {std::pair(kMinute, RollupLevel::window), {8 * kDay, RollupLevel::hour}}) {
    maintain(writer, age);
    const query::Overview overview = profile_by(dir.path(), {"function"}).overview;
    CHECK(overview.events[0].amount.samples == 60);
    CHECK(overview.events[0].active_seconds == 60);
    CHECK(overview.coarsest == level);
    REQUIRE(overview.gaps.size() == 1);
    CHECK(overview.gaps[0].gap.duration == step);
    CHECK(overview.gaps[0].gap.reason.starts_with("the clock was set"));
  }
  maintain(writer, 31 * kDay);
  CHECK(levels_in(dir.path()).empty());
}

TEST_CASE("an idle writer ages the history, and its markers, across restarts") {
  const TempDir dir;
  store::Writer(dir.path(), {}, 0).append_markers({{.time = 0, .name = "in 1970", .trusted = true}}, 0);
  for (int days = 10; days <= 40; days += 10) {
    store::Writer writer(dir.path(), {}, 5 * kDay);
    maintain(writer, 15 * kDay);
    CHECK(store::LocalScan(dir.path()).marks("in 1970").size() == (days <= 30 ? 1 : 0));
  }
}

TEST_CASE("recordings are as old as the time that their host sampled after them") {
  const Nanos error = GENERATE(Nanos{0}, 31 * kDay, 3650 * kDay);
  const TempDir dir;
  std::vector<Window> windows;
  for (int hour = 0; hour < 100; ++hour) windows.push_back(window_of(kMidnight + hour * kHour, {{}}, kHour));
  record(dir.path(), windows);
  record(dir.path(), {window_of(kMidnight + 100 * kHour + error, {{}}, kHour)});
  record(dir.path(), {window_of(kMidnight + error, {{}}, 200 * kHour)}, run_at(kMidnight, "beta"));
  const store::Limits limits{.keep = 90 * kHour, .keep_windows = 10 * kHour};
  store::Writer(dir.path(), limits, 0).maintain(0);  // It ends before it has dated them all.
  store::Writer writer(dir.path(), limits, 0);
  maintain(writer, 30 * kMinute);

  // Window N has 101 - N hours after it.
  const Levels kept = levels_in(dir.path());
  CHECK(kept.begin()->first == 12);
  CHECK(kept.size() == 91);
  CHECK(kept.at(91) == RollupLevel::minute);
  CHECK(kept.at(92) == RollupLevel::window);
}

TEST_CASE("a recording does not age what a daemon has stored") {
  const TempDir dir;
  {
    store::Writer writer(dir.path(), {}, kMidnight);
    writer.begin_run(run_at(kMidnight));
    writer.append(window_of(kMidnight, {{}}));
  }
  record(dir.path(),
         {window_of(kMidnight + kDay, {{}}, 40 * kDay), window_of(kMidnight + 41 * kDay, {{}}, 40 * kDay)});
  store::Writer writer(dir.path(), {}, 0);
  maintain(writer, kDay);
  CHECK(levels_in(dir.path()) == Levels{{1, RollupLevel::window}, {3, RollupLevel::window}});
}

}  // namespace made_up
