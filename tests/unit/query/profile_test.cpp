// SPDX-License-Identifier: GPL-2.0-or-later
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

Window mixed_window(WallTime from) {
  return window_of(from, {{.function = "parse(char*)", .count = 60},
                          {.function = "?app+0x40", .count = 10, .cpu = 1},
                          {.function = "copy",
                           .count = 25,
                           .module = "libc.so.6",
                           .process = "cron",
                           .container = "web/jobs",
                           .pid = 7},
                          {.function = "irq",
                           .count = 5,
                           .module = "[kernel]",
                           .container = "website",
                           .mode = Mode::kernel,
                           .context = Context::hardirq,
                           .flags = kInterruptsOff}});
}

std::uint64_t samples_in(const query::Selection& selection) {
  const query::Overview overview = profile_of(selection).overview;
  return overview.events.empty() ? 0 : overview.events[0].amount.samples;
}

}  // namespace

TEST_CASE("rows are made by every key") {
  const Zone zone("UTC0");
  const TempDir dir;
  record(dir.path(), {mixed_window(kMidnight)});
  const auto by = [&](const char* key) { return samples_of(profile_by(dir.path(), {key})); };
  CHECK(by("module") == Sums{{"app", 70}, {"libc.so.6", 25}, {"[kernel]", 5}});
  CHECK(by("function")["libc.so.6 copy"] == 25);
  CHECK(by("process") == Sums{{"app", 75}, {"cron", 25}});
  CHECK(by("pid") == Sums{{"100", 75}, {"7", 25}});
  CHECK(by("thread") == Sums{{"101 worker", 75}, {"8 worker", 25}});
  CHECK(by("cgroup") == Sums{{"/pods/web", 70}, {"/pods/web/jobs", 25}, {"/pods/website", 5}});
  CHECK(by("container")["website"] == 5);
  CHECK(by("cpu") == Sums{{"0", 90}, {"1", 10}});
  CHECK(by("mode") == Sums{{"user", 95}, {"kernel", 5}});
  CHECK(by("context") == Sums{{"task", 95}, {"hardirq", 5}});
  CHECK(by("interrupts") == Sums{{"on", 95}, {"off", 5}});
  CHECK(by("preemption") == Sums{{"unknown", 100}});
  CHECK(by("time") == Sums{{"2026-12-24T00:00:00+00:00", 100}});
  CHECK(profile_by(dir.path(), {"pid"}).rows[1].process == "cron");
  CHECK(mentions({message_of<UsageError>([&] { by("fucntion"); })}, "did you mean function"));

  const query::EventOverview event = profile_by(dir.path(), {"module"}).overview.events[0];
  CHECK(event.interrupts_off.samples == 5);
  REQUIRE(event.unnamed.size() == 1);
  CHECK(event.unnamed[0].amount.samples == 10);
  CHECK(event.unnamed[0].reason == "install its debug files");
}

TEST_CASE("filters select samples, and one that matches nothing says what is near") {
  const TempDir dir;
  record(dir.path(), {mixed_window(kMidnight)});
  const auto with = [&](const query::Filter& filter) {
    return samples_in({.dirs = {dir.path()}, .filter = filter});
  };
  CHECK(with({.patterns = {{"pid", {"7"}}}}) == 25);
  CHECK(with({.patterns = {{"process", {"cron", "app"}}}}) == 100);
  CHECK(with({.patterns = {{"module", {"[kernel]"}}}}) == 5);
  CHECK(with({.patterns = {{"module", {"lib*.6"}}}}) == 25);
  CHECK(with({.patterns = {{"function", {"parse"}}}}) == 60);
  CHECK(with({.patterns = {{"function", {"parse(char*)"}}}}) == 60);
  CHECK(with({.patterns = {{"cgroup", {"pods/web/"}}}}) == 95);
  CHECK(with({.patterns = {{"container", {"web"}}}}) == 70);
  CHECK(with({.patterns = {{"process", {"cron"}}, {"module", {"app"}}}}) == 0);

  const auto warnings = [&](const query::Filter& filter) {
    return profile_of({.dirs = {dir.path()}, .filter = filter}).overview.warnings;
  };
  CHECK(mentions(warnings({.patterns = {{"module", {"libc"}}}}), "did you mean libc.so.6"));
  CHECK(mentions(warnings({.patterns = {{"function", {"cpoy"}}}}), "did you mean copy"));
  CHECK(mentions(warnings({.patterns = {{"pid", {"9"}}}}), "no sample matches --pid 9"));
  CHECK(mentions({message_of<Error>([&] { with({.events = {"cycels"}}); })}, "did you mean cycles"));
}

TEST_CASE("two builds of one name share a row until they are told apart") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{.count = 3}, {.count = 4, .build = "bb22"}})});
  const query::Profile merged = profile_by(dir.path(), {"module"});
  CHECK(samples_of(merged) == Sums{{"app", 7}});
  CHECK(mentions(merged.overview.notes, "Several builds of app"));
  CHECK(samples_of(profile_by(dir.path(), {"build"})) == Sums{{"app aa11", 3}, {"app bb22", 4}});
  CHECK(samples_in({.dirs = {dir.path()}, .filter = {.patterns = {{"module", {"app@bb"}}}}}) == 4);
}

TEST_CASE("ranges that meet share no sample and miss none") {
  const TempDir dir;
  std::vector<Window> windows;
  for (int index = 0; index < 12; ++index)
    windows.push_back(mixed_window(kMidnight - kMinute + index * kWindow));
  record(dir.path(), windows);
  for (Nanos cut = -70 * kSecond; cut <= 70 * kSecond; cut += 5 * kSecond) {
    CHECK(samples_in({{dir.path()}, "", at(kMidnight + cut)}) +
              samples_in({{dir.path()}, at(kMidnight + cut)}) ==
          1200);
  }
  const query::Overview part =
      profile_of({{dir.path()}, at(kMidnight + 8 * kSecond), at(kMidnight + 27 * kSecond)}).overview;
  CHECK(part.from == kMidnight + 10 * kSecond);
  CHECK(part.to == kMidnight + 30 * kSecond);
  CHECK(samples_in({{dir.path()}, at(kMidnight + kSecond), at(kMidnight + 2 * kSecond)}) == 100);
  CHECK(
      mentions(profile_of({{dir.path()}, at(kMidnight + kHour)}).overview.warnings, "the history runs from"));
}

TEST_CASE("rates are over the time that an event counted, and metrics divide rates") {
  const TempDir dir;
  Window window = window_of(kMidnight, {{"fast", 100, 1000},
                                        {"slow", 300, 1000},
                                        {"rare", 2, 1000},
                                        {"fast", 100, 1000, "instructions"},
                                        {"slow", 50, 1000, "instructions"}});
  window.events[1].active = kWindow / 2;
  record(dir.path(), {window});
  const query::Profile profile = profile_by(dir.path(), {"function"});
  CHECK(profile.overview.events[1].active_seconds == 5);
  CHECK(profile.metrics.values.at(0).value == Approx(40'200.0 / 30'000));
  CHECK(profile.rows.at(0).metrics.values.at(0).value == Approx(3));
  CHECK(profile.rows.at(1).metrics.values.at(0).value == Approx(0.5));
  CHECK(profile.rows.at(2).metrics.values.empty());
  CHECK(profile.rows.at(2).metrics.omitted.size() == 1);
}

TEST_CASE("a timeline has each step's own rate, quiet steps, and a limit for each step") {
  const Zone zone("UTC0");
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{"a", 60}, {"b", 6}}, kMinute),
                      window_of(kMidnight + kMinute, {{"a", 0}}, kMinute),
                      window_of(kMidnight + 2 * kMinute, {{"a", 3}, {"b", 30}})});
  const query::Profile plain = profile_of({{dir.path()}}, {.by = {"time"}, .limit = 1});
  CHECK(plain.step == kMinute);
  std::vector<double> rates;
  for (const query::Row& row : plain.rows) {
    rates.push_back(query::per_second(row.figures[0].amount, row.figures[0].active_seconds));
  }
  CHECK(rates == std::vector<double>{1100, 0, 3300});
  CHECK(samples_of(profile_of({{dir.path()}}, {.by = {"time", "function"}, .step = kMinute, .limit = 1})) ==
        Sums{{"2026-12-24T00:00:00+00:00 app a", 60}, {"2026-12-24T00:02:00+00:00 app b", 30}});
  CHECK(mentions(profile_of({{dir.path()}}, {.by = {"time"}, .step = kSecond}).overview.warnings,
                 "longer than the step"));
}

TEST_CASE("runs add up or can be chosen, and what lies between them is a gap with its reason") {
  const TempDir dir;
  record(dir.path(), {mixed_window(kMidnight)});
  {
    store::Writer killed(dir.path(), {});
    killed.append_markers({{.time = kMidnight + 30 * kSecond, .name = "idle", .trusted = true}});
    killed.begin_run(run_at(kMidnight + kMinute));
    killed.append(window_of(kMidnight + kMinute, {{.count = 7}}));
  }
  record(dir.path(), {window_of(kMidnight + 2 * kMinute, {{.count = 1}})});
  record(dir.path(), {window_of(kMidnight + kHour, {{.count = 2}})},
         run_at(kMidnight + kHour, "alpha", "boot 2"));

  const query::Profile all = profile_by(dir.path(), {"run"});
  CHECK(samples_of(all) == Sums{{"1", 100}, {"2", 7}, {"3", 1}, {"4", 2}});
  CHECK(all.overview.events[0].active_seconds == 40);
  CHECK(all.overview.markers.size() == 1);
  REQUIRE(all.overview.gaps.size() == 3);
  CHECK(all.overview.gaps[0].gap == Gap{kMidnight + kWindow, 50 * kSecond, "sampling was stopped"});
  CHECK(all.overview.gaps[1].gap.reason == "sampling was interrupted");
  CHECK(all.overview.gaps[2].gap.reason == "the machine was restarted");
  CHECK(samples_in({.dirs = {dir.path()}, .run = "2"}) == 7);
  CHECK(samples_in({.dirs = {dir.path()}, .run = "last"}) == 2);
  CHECK(samples_in({.dirs = {dir.path()}, .run = "2-3"}) == 8);
  for (const char* wrong : {"3-2", "2-9", "2-", "-2", "1-2-3", "2x"})
    CHECK_THROWS_AS(samples_in({.dirs = {dir.path()}, .run = wrong}), Error);
  CHECK(samples_in({{dir.path()}, "mark:idle"}) == 10);
  CHECK_THROWS_AS(samples_in({.dirs = {dir.path()}, .run = "9"}), Error);
}

TEST_CASE("only a trusted marker names a range") {
  const TempDir dir;
  Window window = mixed_window(kMidnight);
  window.markers = {{.time = kMidnight, .name = "deploy", .uid = 1000}};
  record(dir.path(), {window});
  CHECK(mentions({message_of<Error>([&] {
                   samples_in({{dir.path()}, "mark:deploy"});
                 })},
                 "no mark 'deploy'"));
}

TEST_CASE("hosts that run at the same time add their rates, and a store given twice counts once") {
  const TempDir alpha;
  const TempDir beta;
  record(alpha.path(), {mixed_window(kMidnight)});
  const WallTime start = kMidnight + GENERATE(0, 1) * kHour;
  record(beta.path(), {window_of(start, {{.count = 50, .module = "libc.so.6"}})}, run_at(start, "beta"));
  const query::Profile profile = profile_of({{alpha.path(), beta.path(), alpha.path() + "/"}});
  CHECK(samples_of(profile) == Sums{{"app", 70}, {"libc.so.6", 75}, {"[kernel]", 5}});
  CHECK(profile.overview.events[0].active_seconds == (start == kMidnight ? 10 : 20));
  CHECK(profile.overview.gaps.empty());
  CHECK(mentions(profile.overview.warnings, "counted once"));
}

TEST_CASE("a backup and the store that went on from it give all of the run, once") {
  const TempDir backup;
  const TempDir live;
  record(backup.path(), {mixed_window(kMidnight), mixed_window(kMidnight + kWindow)});
  record(live.path(), {mixed_window(kMidnight + kWindow), mixed_window(kMidnight + 2 * kWindow)},
         run_at(kMidnight));
  CHECK(samples_in({{backup.path(), live.path()}}) == 300);
  CHECK(samples_in({{live.path(), backup.path()}}) == 300);
  CHECK(profile_of({{backup.path(), live.path()}}).overview.events[0].active_seconds == 30);
}

TEST_CASE("the spread of a count's weights widens its interval, through the store") {
  const TempDir dir;
  Window window = window_of(kMidnight, {{"even", 400, 1000}, {"uneven", 400, 1000}, {"rest", 40'000, 1000}});
  window.counts[1].squares = 4 * 400 * 1e6;
  record(dir.path(), {window});
  const query::Profile profile = profile_by(dir.path(), {"function"});
  const auto width = [&](std::size_t row) {
    const query::Share share =
        query::share_of(profile.rows[row].figures[0].amount, profile.overview.events[0].amount);
    return share.high - share.low;
  };
  CHECK(width(2) / width(1) == Approx(2).epsilon(0.03));
}

}  // namespace made_up
