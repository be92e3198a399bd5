// SPDX-License-Identifier: GPL-2.0-or-later
// Replaying runs into a store that holds other hosts' runs, or parts of the same.
#include "store/local/replay.h"

#include "store/local/local_scan.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

constexpr std::uint64_t kStreamed = 8;  ///< Samples in a window.
constexpr std::uint64_t kStreamWindows = 20;

/// Replays the first `samples` samples of a run, whose clock goes back by `step` halfway.
store::ReplayTotals replay_prefix(const std::string& dir, const Run& run, std::uint64_t samples,
                                  Nanos step = 0) {
  store::Writer writer(dir, store::Limits::none());
  store::ReplayTotals totals;
  store::Replay replay(writer, dir, run, totals);
  for (std::uint64_t index = 0; index * kStreamed < samples; ++index) {
    const std::uint64_t count = std::min(kStreamed, samples - index * kStreamed);
    const WallTime from =
        run.started + static_cast<Nanos>(index) * kWindow - (index < kStreamWindows / 2 ? 0 : step);
    Window window = window_of(from, {{"f" + std::to_string(index), count}},
                              static_cast<Nanos>(kWindow * count / kStreamed));
    window.markers.push_back({.time = from, .name = "m"});
    replay.add(window, count < kStreamed);
  }
  if (samples == kStreamWindows * kStreamed) replay.end();
  return totals;
}

void age_by(const std::string& dir, Nanos time) {
  store::Writer writer(dir, {.reserve = false}, 0);
  maintain(writer, time);
}

std::vector<std::uint32_t> timelines_in(const std::string& dir) {
  std::vector<std::uint32_t> timelines;
  store::LocalScan scan(dir);
  std::vector<StoredRun> runs = scan.runs();
  store::assign_timelines(runs, scan.hours());
  for (const StoredRun& run : runs) timelines.push_back(run.timeline);
  return timelines;
}

}  // namespace

TEST_CASE("any series of cut copies of a stream stores the longest of them once") {
  const std::uint64_t seed = GENERATE(range(0, 8));
  CAPTURE(seed);
  Dice dice(seed);
  const Nanos step = seed % 2 == 0 ? 0 : 3 * kWindow;
  const TempDir dir;
  std::uint64_t longest = 0;
  for (int copy = 0; copy < 7; ++copy) {
    const std::uint64_t all = kStreamWindows * kStreamed;
    const std::uint64_t samples = copy >= 5 ? all : 1 + dice.below(all * (copy + 1) / 5);
    const store::ReplayTotals totals = replay_prefix(dir.path(), run_at(kMidnight), samples, step);
    CHECK(totals.held == std::min(samples, longest));
    CHECK(totals.added == samples - totals.held);
    longest = std::max(longest, samples);
    if (seed % 4 >= 2) age_by(dir.path(), 3 * kDay);

    Sums expected;
    for (std::uint64_t sample = 0; sample < longest; ++sample)
      ++expected["app f" + std::to_string(sample / kStreamed)];
    const query::Profile profile = profile_by(dir.path(), {"function"});
    REQUIRE(samples_of(profile) == expected);
    CHECK(samples_of(profile_by(dir.path(), {"module"})) == Sums{{"app", longest}});
    CHECK(profile.overview.events[0].active_seconds == Approx(10.0 * longest / kStreamed));
    CHECK(profile.overview.markers.size() == expected.size());
    CHECK(profile.overview.runs.size() == 1);
    CHECK(profile.overview.gaps.size() == (step != 0 && longest > all / 2 ? 1 : 0));
  }
}

TEST_CASE("a replay brings back the part of a run that was pruned") {
  const TempDir dir;
  const std::uint64_t all = kStreamWindows * kStreamed;
  replay_prefix(dir.path(), run_at(kMidnight), all);
  {
    store::Writer writer(dir.path(), {.keep = 45 * kSecond}, 0);
    maintain(writer, 0);
  }
  CHECK(replay_prefix(dir.path(), run_at(kMidnight), all).added == 15 * kStreamed);
  CHECK(replay_prefix(dir.path(), run_at(kMidnight), all).added == 0);
  CHECK(samples_of(profile_by(dir.path(), {"module"})) == Sums{{"app", all}});
  CHECK(timelines_in(dir.path()) == std::vector<std::uint32_t>{0, 1});
}

TEST_CASE("a window that was stored in part among others is completed, unless they are rolled up") {
  const TempDir dir;
  record(dir.path(),
         {window_of(kMidnight, {{"f0", kStreamed}}), window_of(kMidnight + kWindow, {{"f1", 2}}, kSecond)});
  const bool rolled_up = GENERATE(false, true);
  if (rolled_up) age_by(dir.path(), 3 * kDay);
  const std::uint64_t left_out = rolled_up ? kStreamed - 2 : 0;
  CHECK(replay_prefix(dir.path(), run_at(kMidnight), 3 * kStreamed).left_out == left_out);
  CHECK(samples_of(profile_by(dir.path(), {"module"})) == Sums{{"app", 3 * kStreamed - left_out}});
  CHECK(profile_by(dir.path(), {"function"}).overview.warnings.empty());
}

TEST_CASE("other samples under the name of a stored run are another run") {
  const TempDir dir;
  const Samples other =
      GENERATE(Samples{"f0", kStreamed + 1}, Samples{"g", kStreamed}, Samples{"f0", kStreamed, 7});
  record(dir.path(), {window_of(kMidnight, {other}), window_of(kMidnight + kWindow, {{"f1", kStreamed}})});
  CHECK(replay_prefix(dir.path(), run_at(kMidnight), 2 * kStreamed).added == 2 * kStreamed);
  CHECK(replay_prefix(dir.path(), run_at(kMidnight), 3 * kStreamed).added == kStreamed);
  CHECK(profile_by(dir.path(), {"module"}).overview.runs.size() == 2);
}

TEST_CASE("a stream that begins as a stored run and then differs is refused") {
  const TempDir dir;
  record(dir.path(),
         {window_of(kMidnight, {{"f0", kStreamed}}), window_of(kMidnight + kWindow, {{"g", kStreamed}})});
  CHECK_THROWS_AS(replay_prefix(dir.path(), run_at(kMidnight), 2 * kStreamed), Error);
}

TEST_CASE("runs share a timeline only if one machine sampled them in turn") {
  const TempDir dir;
  const auto replay = [&](WallTime started, const char* host) {
    replay_prefix(dir.path(), run_at(started, host), kStreamed);
  };
  const auto live = [&](WallTime started, const char* host) {
    record(dir.path(), {window_of(started, {{}})}, run_at(started, host));
  };
  std::vector<std::uint32_t> expected;
  SECTION("streams of two hosts") {
    replay(kMidnight, "alpha");
    replay(kMidnight, "beta");
    replay(kMidnight + kHour, "alpha");
    expected = {0, 1, 0};
  }
  SECTION("streams of one host that overlap") {
    replay(kMidnight, "alpha");
    replay(kMidnight + 1, "alpha");
    expected = {0, 1};
  }
  SECTION("a host that was renamed, and whose clock was set back") {
    live(kMidnight, "localhost");
    live(kMidnight + kHour, "alpha");
    live(kMidnight - kHour, "alpha");
    expected = {0, 0, 0};
  }
  SECTION("two hosts, as an earlier release replayed them") {
    live(kMidnight, "alpha");
    live(kMidnight, "beta");
    expected = {0, 1};
  }
  CHECK(timelines_in(dir.path()) == expected);
}

}  // namespace made_up
