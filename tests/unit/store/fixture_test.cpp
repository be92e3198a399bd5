// SPDX-License-Identifier: GPL-2.0-or-later
// A store of each released format must read the same for ever. Never rewrite one: add another.
#include "base/os/file.h"
#include "store/local/schema.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

constexpr const char* kOddName = "=odd \"name\",\n\x1b[2J\xff";
constexpr WallTime kDeploy = kMidnight + kMinute;

/// `parse` has `factor` times its usual work.
Window fixture_window(WallTime from, std::uint64_t factor) {
  Window window = window_of(
      from,
      {{.function = "parse(char*)", .count = 500 * factor, .offset = 0x14, .callers = {"serve", "main"}},
       {.function = "parse(char*)",
        .count = 100 * factor,
        .offset = 0x48,
        .cpu = 1,
        .callers = {"serve", "..."}},
       {.function = "memcpy", .count = 300, .weight = 1001, .module = "libc.so.6", .build = "bb22"},
       {.function = "?app+0x40", .count = 60},
       {.function = kOddName, .count = 10, .process = "cron", .container = "jobs", .pid = 7},
       {.function = "irq",
        .count = 30,
        .module = "[kernel]",
        .mode = Mode::kernel,
        .context = Context::hardirq,
        .flags = kInterruptsOff},
       {.function = "parse(char*)", .count = 150 * factor, .event = "instructions"}});
  window.events[0].counters.lost = {1, 0, 2, 0};
  window.events[1].active = kWindow / 2;
  window.cpu_times = {{0, 6 * kSecond, kSecond, 3 * kSecond}, {1, kSecond, 0, 9 * kSecond}};
  return window;
}

/// Run 1 is two windows in an hour, run 2 two in a minute, and run 3 twelve as they were written.
void write_fixture(const std::string& dir) {
  for (const auto& [from, wait] :
       {std::pair(kMidnight - 10 * kDay, 7 * kDay), {kMidnight - 3 * kDay, 3 * kDay}}) {
    record(dir, {fixture_window(from, 1), fixture_window(from + kWindow, 1)});
    store::Writer writer(dir, {.reserve = false}, from);
    maintain(writer, from + wait);
  }
  std::vector<Window> windows;
  for (WallTime from = kMidnight; from < kDeploy + kMinute; from += kWindow) {
    windows.push_back(fixture_window(from, from < kDeploy ? 1 : 2));
  }
  windows[5].markers = {{kDeploy - kSecond, "request", std::int64_t{-5}, 100, 1000, false},
                        {kDeploy, "deploy", std::string("v2"), 1, 0, true}};
  Run run = run_at(kMidnight);
  run.missing = {{"dcache-miss", "this CPU lacks it"}};
  record(dir, windows, run);
}

/// From format 3 on, a second store has a window that is large enough for layouts and rounded weights.
std::vector<Samples> large_fixture_samples() {
  std::vector<Samples> all;
  for (std::uint64_t index = 0; index < 2000; ++index) {
    all.push_back({.function = index % 5 == 0 ? fmt::format("?app+{:#x}", index % 700)
                                              : fmt::format("f{}", index % 700),
                   .weight = 500'000 + index * index * 7919 % 1'000'003,
                   .offset = index * 31 % 4096,
                   .pid = static_cast<std::uint32_t>(100 + index % 2)});
  }
  return all;
}

void check_fixture(const std::string& dir) {
  const query::Profile profile = profile_by(dir, {"function"});
  CHECK(totals_of(profile) == Sums{{"app parse(char*)", 22 * 600'000},
                                   {"libc.so.6 memcpy", 16 * 300'300},
                                   {"app ?app+0x40", 16 * 60'000},
                                   {std::string("app ") + kOddName, 16 * 10'000},
                                   {"[kernel] irq", 16 * 30'000}});
  CHECK(samples_of(profile_by(dir, {"container", "module"}))["jobs app"] == 160);
  Sums places = samples_of(profile_by(dir, {"pid", "cpu", "address"}));
  CHECK(places["100 1 app parse(char*)+0x40"] == 1800);
  CHECK(places["- - app -"] == 4 * 670);
  Sums stacks = stacks_of(dir);
  CHECK(stacks["main;serve;parse(char*)"] == 22 * 500);
  CHECK(stacks["...;serve;parse(char*)"] == 22 * 100);

  const query::Overview& overview = profile.overview;
  CHECK(overview.coarsest == RollupLevel::hour);
  CHECK(overview.to == kDeploy + kMinute);
  CHECK(overview.events.at(0).lost == Losses{16, 0, 32, 0});
  CHECK(overview.events.at(0).interrupts_off.samples == 16 * 30);
  CHECK(overview.events.at(1).active_seconds == 80);
  CHECK(overview.cpu_times.at(1).time == CpuTime{1, 16 * kSecond, 0, 144 * kSecond});
  CHECK(overview.markers.at(0) == Marker{kDeploy - kSecond, "request", std::int64_t{-5}, 100, 1000, false});
  CHECK(overview.runs.at(2).stored.run.reason == "the counters were free");
  CHECK(overview.missing().at(0).name == "dcache-miss");
}

std::string fixture_folder(std::int64_t version) {
  return TESTS_DIR "/fixtures/store-" + std::to_string(version);
}

}  // namespace

TEST_CASE("a store of each format reads as it was written, and can be added to") {
  const std::int64_t version = GENERATE(range<std::int64_t>(1, store::kFormatVersion + 1));
  check_fixture(fixture_folder(version));

  const TempDir copy;
  os::replace_file(store::database_path(copy.path()),
                   os::read_file(store::database_path(fixture_folder(version))).value_or(""));
  record(copy.path(), {fixture_window(kMidnight + kHour, 1)});
  CHECK(samples_of(profile_by(copy.path(), {"function"}))["libc.so.6 memcpy"] == 17 * 300);
}

TEST_CASE("a large window of each format reads as it was written") {
  const std::string dir =
      fixture_folder(GENERATE(range<std::int64_t>(3, store::kFormatVersion + 1))) + "-large";
  Sums by_pid;
  Sums samples;
  Sums totals;
  for (const Samples& each : large_fixture_samples()) {
    by_pid[std::to_string(each.pid)] += each.weight;
    totals["app " + each.function] += each.weight;
    ++samples["app " + each.function];
  }
  CHECK(totals_of(profile_by(dir, {"pid"})) == by_pid);
  const query::Profile profile = profile_by(dir, {"function"});
  CHECK(samples_of(profile) == samples);
  // Each function is in one thread, and so is off by less than a step, which is about 500,000.
  for (const auto& [name, total] : totals_of(profile))
    REQUIRE(total == Approx(totals.at(name)).margin(550'000));
}

TEST_CASE("a store of format 1 opens whole however late, and then ages") {
  const TempDir copy;
  os::replace_file(store::database_path(copy.path()),
                   os::read_file(store::database_path(fixture_folder(1))).value_or(""));
  store::Writer writer(copy.path(), {.keep = kDay, .keep_windows = kHour, .keep_minutes = kHour}, 0);
  maintain(writer, kMinute);
  check_fixture(copy.path());
  // 140 seconds were sampled after its first run, and 120 after its second.
  maintain(writer, kDay - 125 * kSecond);
  CHECK(profile_by(copy.path(), {"module"}).overview.windows == 14);
  maintain(writer, kDay + 1);
  CHECK(profile_by(copy.path(), {"module"}).overview.windows == 0);
}

TEST_CASE("write the fixture of a new format", "[.new-fixture]") {
  const std::string dir = fixture_folder(store::kFormatVersion);
  REQUIRE(access(dir.c_str(), F_OK) != 0);
  write_fixture(dir);
  for (const char* log : {"-wal", "-shm"}) unlink((store::database_path(dir) + log).c_str());
  check_fixture(dir);
  record(dir + "-large", {window_of(kMidnight, large_fixture_samples())});
  for (const char* log : {"-wal", "-shm"}) unlink((store::database_path(dir + "-large") + log).c_str());
}

}  // namespace made_up
