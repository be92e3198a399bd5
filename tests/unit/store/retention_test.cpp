// SPDX-License-Identifier: GPL-2.0-or-later
// Rolling up and pruning.
#include <filesystem>

#include "base/os/file.h"
#include "store/local/report_files.h"
#include "store/local/schema.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

std::int64_t rows_in(const std::string& dir, const char* sql) {
  return store::open_for_reading(dir)->number(sql).value_or(-1);
}

std::uint64_t sum_of(const Sums& sums) {
  std::uint64_t sum = 0;
  for (const auto& [name, part] : sums) sum += part;
  return sum;
}

std::uint64_t size_of_folder(const std::string& dir) {
  std::uint64_t size = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(dir)) {
    if (entry.is_regular_file()) size += entry.file_size();
  }
  return size;
}

void save_reports_of(const std::string& dir, RunId run, WallTime started, std::size_t size = 0) {
  store::save_reports(dir,
                      {{run, run_at(started)}, "Range    " + std::string(size, '-'), "{\n \"schema\": 1}"});
}

}  // namespace

TEST_CASE("rolled-up totals equal the originals") {
  const std::uint64_t seed = GENERATE(range(0, 6));
  Dice dice(seed);
  const TempDir dir;
  WallTime time = kMidnight - static_cast<Nanos>(dice.below(kHour));
  store::Writer writer(dir.path(), {}, time);
  writer.begin_run(run_at(time));
  Sums totals;
  Sums stacks;
  Nanos active = 0;
  std::uint64_t lost = 0;
  for (int count = 0; count < 50; ++count) {
    const std::vector<Samples> all = dice.samples(1 + dice.below(30), 30, seed % 2 == 0);
    for (const Samples& s : all) {
      totals[s.container + " " + s.process + " " + s.module + " " + s.function] += s.count * s.weight;
      stacks[stack_of(s)] += s.count;
    }
    Window window =
        window_of(time, all, 1 + static_cast<Nanos>(dice.below(count % 5 == 0 ? 20 * kMinute : kWindow)));
    active += window.events[0].active /= 2;
    lost += window.events[0].counters.lost[0] = dice.below(9);
    time += window.duration;
    REQUIRE(writer.append(window));
  }

  std::int64_t stored = 50;
  for (const auto& [age, level] : {std::pair(3 * kDay, RollupLevel::minute), {8 * kDay, RollupLevel::hour}}) {
    maintain(writer, time + age);
    const query::Profile profile = profile_by(dir.path(), {"container", "process", "function"});
    CHECK(profile.overview.coarsest == level);
    CHECK(totals_of(profile) == totals);
    CHECK(stacks_of(dir.path()) == stacks);
    CHECK(profile.overview.events[0].active_seconds ==
          Approx(static_cast<double>(active) / kSecond).epsilon(1e-12));
    CHECK(profile.overview.events[0].all_lost() == lost);
    CHECK(profile.overview.windows == 50);
    CHECK(sum_of(totals_of(profile_by(dir.path(), {"module"}))) == sum_of(totals));
    const std::int64_t before = std::exchange(stored, rows_in(dir.path(), "SELECT count(*) FROM windows"));
    CHECK(stored < before);
  }
}

TEST_CASE("rare functions and stacks are folded, their modules' totals stay, and queries say so") {
  Dice dice(7);
  const TempDir dir;
  store::Writer writer(dir.path(), {.max_size = 8U << 20U}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  Sums totals;
  std::uint64_t samples = 0;
  for (int index = 0; index < 6; ++index) {
    std::vector<Samples> all = dice.samples(600, 2000, true);
    all.push_back({.function = "hot", .count = 5000, .callers = {"loop", "main"}});
    for (const Samples& s : all) {
      totals[s.container + " " + s.module] += s.count * s.weight;
      samples += s.count;
    }
    REQUIRE(writer.append(window_of(kMidnight + index * kWindow, all)));
  }
  maintain(writer, kMidnight + 8 * kDay);

  const query::Profile profile = profile_by(dir.path(), {"container", "function"});
  Sums by_module;
  for (const auto& [row, total] : totals_of(profile))
    by_module[row.substr(0, row.find(' ', row.find(' ') + 1))] += total;
  CHECK(by_module == totals);
  CHECK(profile.rows.size() < 600);
  CHECK(samples_of(profile)["web app hot"] == 30'000);
  CHECK(samples_of(profile)["container0 lib0 [rare functions]"] > 0);
  CHECK(mentions(profile.overview.notes, "rare functions are folded"));
  Sums stacks = stacks_of(dir.path());
  CHECK(stacks["main;loop;hot"] == 30'000);
  CHECK(sum_of(stacks) == samples);
  CHECK(std::ranges::any_of(
      stacks, [](const auto& stack) { return stack.first.find("[folded]") != std::string::npos; }));

  CHECK(mentions(profile_by(dir.path(), {"pid"}).overview.warnings, "keeps no threads, pids"));
  CHECK(mentions(
      profile_of({.dirs = {dir.path()}, .filter = {.patterns = {{"pid", {"100"}}}}}).overview.warnings,
      "keeps no pids"));
  CHECK(profile_by(dir.path(), {"module"}).overview.warnings.empty());
}

TEST_CASE("a mark still parts the history when it is rolled up") {
  const TempDir dir;
  store::Writer writer(dir.path(), {}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  for (int index = 0; index < 5; ++index) {
    Window window = window_of(kMidnight + index * kWindow, {{index < 2 ? "old" : "new"}});
    if (index == 1)
      window.markers.push_back({.time = kMidnight + 2 * kWindow, .name = "deploy", .trusted = true});
    REQUIRE(writer.append(window));
  }
  maintain(writer, kMidnight + 8 * kDay);
  CHECK(samples_of(profile_of({{dir.path()}, "mark:deploy"}, {.by = {"function"}})) == Sums{{"app new", 3}});
  CHECK(samples_of(profile_of({{dir.path()}, "", "mark:deploy"}, {.by = {"function"}})) ==
        Sums{{"app old", 2}});
}

TEST_CASE("what is older than --keep goes, with its names, markers, runs and reports") {
  const TempDir dir;
  const Zone zone("UTC0");
  const WallTime now = kMidnight + 3 * kHour;
  store::Writer writer(dir.path(), {.keep = kHour}, kMidnight);
  writer.begin_run(run_at(now - 3 * kHour));
  Window old = window_of(now - 3 * kHour, {{.function = "old", .module = "gone", .process = "gone"}});
  old.markers.push_back({.time = old.from, .name = "old"});
  writer.append(old);
  writer.end_run();
  writer.begin_run(run_at(now - kHour - 2 * kWindow));
  for (int index = -2; index < 3; ++index)
    writer.append(window_of(now - kHour + index * kWindow + 1, {{"new"}}));
  const std::string reports = store::reports_folder(dir.path());
  {
    const Zone other(kBerlin);
    save_reports_of(dir.path(), 1, kMidnight);
  }
  save_reports_of(dir.path(), 2, now - kHour - 2 * kWindow);
  REQUIRE(os::read_file(reports + "/run-20261224-010000-1.txt"));
  maintain(writer, now);

  CHECK(samples_of(profile_by(dir.path(), {"module"})) == Sums{{"app", 4}});
  for (const char* sql : {"SELECT count(*) FROM functions", "SELECT count(*) FROM modules",
                          "SELECT count(*) FROM owners", "SELECT count(*) FROM runs"}) {
    CHECK(rows_in(dir.path(), sql) == 1);
  }
  CHECK(rows_in(dir.path(), "SELECT count(*) FROM markers") == 0);
  CHECK_FALSE(os::read_file(reports + "/run-20261224-010000-1.txt"));
  CHECK(os::read_file(reports + "/run-20261224-015940-2.txt"));
  CHECK(os::read_file(reports + "/latest.txt"));

  const std::vector<store::Pruning> taken = writer.take_prunings();
  REQUIRE(taken.size() == 2);
  CHECK(std::tuple(taken[0].limit, taken[0].action, taken[0].count, taken[0].from, taken[0].to) ==
        std::tuple(store::Pruning::Limit::keep, store::Pruning::Action::deleted_windows, 2U, kMidnight,
                   now - kHour - kWindow + 1));
  CHECK(std::pair(taken[1].action, taken[1].count) ==
        std::pair(store::Pruning::Action::deleted_reports, 2UL));
}

TEST_CASE("other people's files are neither counted, replaced nor deleted") {
  const Zone zone("UTC0");
  const TempDir dir;
  std::map<std::string, std::string> foreign;
  for (const char* name :
       {"backup.tar", "copy/store.db", "store.db.bak", "reserve", "pmcd.log", "reports/latest.txt",
        "reports/run-notes.txt", "reports/run-20261224-000000-1.txt.bak", "reports/run-20261224-000001-1.txt",
        "reports/run-20261224-000000-01.txt", "reports/run-20261224-000000-9.txt", "reports/run-old/a.txt"}) {
    const std::filesystem::path path = dir.path() + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    // All but one begin as a report does, as the user's copy of one would.
    os::replace_file(
        path, foreign[path] = (path.stem() == "latest" ? "" : "Range    ") + std::string(600'000, 'x'));
  }
  store::Writer writer(dir.path(), {.max_size = store::kSmallestStore}, kMidnight);
  for (int run = 1; run <= 4; ++run) {
    const WallTime started = kMidnight + (run - 1) * kWindow;
    writer.begin_run(run_at(started));
    REQUIRE(writer.append(window_of(started, {{}})));
    writer.end_run();
    save_reports_of(dir.path(), run, started, 12'000);
  }
  maintain(writer, kMidnight + kMinute);
  const query::Overview overview = profile_by(dir.path(), {"module"}).overview;
  CHECK(overview.windows == 4);
  CHECK(overview.coarsest == RollupLevel::window);
  CHECK(writer.health().bytes < store::kSmallestStore);
  // Reports may fill a sixteenth, which is 32 KiB.
  CHECK(os::read_file(dir.path() + "/reports/run-20261224-000020-3.txt"));
  CHECK_FALSE(os::read_file(dir.path() + "/reports/run-20261224-000010-2.txt"));
  CHECK(std::filesystem::file_size(dir.path() + "/reserve.1") == store::kSmallestStore / 16);

  maintain(writer, kMidnight + 31 * kDay);
  CHECK_FALSE(os::read_file(dir.path() + "/reports/run-20261224-000030-4.txt"));
  for (const auto& [path, bytes] : foreign) {
    CAPTURE(path);
    CHECK((os::read_file(path) == bytes));
  }
}

TEST_CASE("the whole folder stays within --max-size, though names never repeat") {
  constexpr std::uint64_t kLimit = 1U << 20U;
  Dice dice(3);
  const TempDir dir;
  os::replace_file(dir.path() + "/pmcd.log", std::string(100'000, 'x'));
  store::Writer writer(dir.path(), {.max_size = kLimit}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  std::uint64_t largest = 0;
  for (int index = 0; index < 150; ++index) {
    std::vector<Samples> all = dice.samples(60, 1000, false);
    for (Samples& samples : all) samples.function += std::string(150, '_') + std::to_string(index);
    REQUIRE(writer.append(with_ballast(window_of(kMidnight + index * kWindow, all), 5000)));
    largest = std::max(largest, size_of_folder(dir.path()));
    maintain(writer, kMidnight + (index + 1) * kWindow);
  }
  CHECK(largest <= kLimit);
  const query::Profile profile = profile_by(dir.path(), {"function"});
  CHECK(profile.overview.to == kMidnight + 150 * kWindow);
  CHECK(profile.overview.windows >= 20);
  CHECK(profile.overview.windows < 150);
  for (const auto& [row, samples] : samples_of(profile)) REQUIRE(row.find("[damaged]") == std::string::npos);
}

TEST_CASE("when space is short, history is rolled up before any is deleted") {
  Dice dice(4);
  const TempDir dir;
  store::Writer writer(dir.path(), {.max_size = store::kSmallestStore}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  Window window = window_of(0, dice.samples(1500, 10, false));
  for (Frame& frame : window.frames) frame.offset += dice.below(3000);
  for (int index = 0; index < 60; ++index) {
    window.from = window.monotonic_from = kMidnight + index * kWindow;
    REQUIRE(writer.append(window));
    maintain(writer, window.from + kWindow);
  }
  const query::Overview overview = profile_by(dir.path(), {"function"}).overview;
  CHECK(overview.windows == 60);
  CHECK(overview.coarsest != RollupLevel::window);
  CHECK(size_of_folder(dir.path()) <= store::kSmallestStore);
}

TEST_CASE("a flood of untrusted markers displaces no sample and no trusted marker") {
  enum Flood : std::uint8_t { in_windows, between_runs, one_by_one };
  const Flood flood = GENERATE(in_windows, between_runs, one_by_one);
  const TempDir dir;
  store::Writer writer(dir.path(), {.max_size = store::kSmallestStore}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  for (int index = 0; index < 6; ++index) {
    const WallTime now = kMidnight + index * kWindow;
    Window window = window_of(now, {{}});
    const std::vector<Marker> burst(flood == one_by_one ? 1 : 700,
                                    {now, std::string(100, 'n'), std::string(256, 'v')});
    if (flood == in_windows) window.markers = burst;
    window.markers.push_back({.time = now, .name = "deploy", .trusted = true});
    REQUIRE(writer.append(window));
    for (int sent = 0; flood != in_windows && sent < (flood == one_by_one ? 200 : 1); ++sent) {
      REQUIRE(writer.append_markers(burst, now));
    }
    maintain(writer, now + kWindow);
    CHECK(size_of_folder(dir.path()) <= store::kSmallestStore);
  }
  const query::Overview overview = profile_by(dir.path(), {"module"}).overview;
  CHECK(overview.windows == 6);
  CHECK(overview.coarsest == RollupLevel::window);
  CHECK(overview.gaps.empty());
  CHECK(std::ranges::count_if(overview.markers, &Marker::trusted) == 6);
  if (flood == in_windows) CHECK(overview.markers.size() + overview.counters.markers_dropped == 6 * 701);
  const std::vector<store::Pruning> taken = writer.take_prunings();
  REQUIRE(taken.size() == 1);
  CHECK(taken[0].action == store::Pruning::Action::deleted_markers);
  CHECK(taken[0].count + overview.markers.size() == (flood == one_by_one ? 6 * 201 : 6 * 701));
}

TEST_CASE("limits that cannot be kept are refused") {
  const TempDir dir;
  CHECK_THROWS_AS(store::Writer(dir.path(), {.max_size = 1000}), UsageError);
  CHECK_THROWS_AS(store::Writer(dir.path(), {.keep = 0}), UsageError);
}

}  // namespace made_up
