// SPDX-License-Identifier: GPL-2.0-or-later
#include <sstream>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "present/format.h"
#include "present/run_reports.h"
#include "present/text/layout.h"
#include "present/text/numbers.h"
#include "present/text/text_report.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// Its lines, with single blanks between the words.
std::vector<std::string> squeezed(const std::string& text) {
  std::vector<std::string> lines;
  for (const std::string& line : lines_of(text)) {
    std::string& words = lines.emplace_back();
    std::istringstream stream(line);
    for (std::string word; stream >> word;) words += (words.empty() ? "" : " ") + word;
  }
  return lines;
}

Window crowded_window() {
  std::vector<Samples> all;
  for (const char* event : {"cycles", "instructions", "loads", "stores", "branches", "branch-misses",
                            "dcache-access", "dcache-miss", "frontend-stall", "backend-stall"}) {
    all.push_back({"ns::" + std::string(200, 'x') + "::method(int, char const*)", 12'345'678, 3'000'000,
                   event, "libsomething-with-a-long-name.so.1.2.3"});
    all.push_back({"\u6f22\u5b57" + std::string(60, 'y') + "\u6f22\u5b57", 40, 3'000'000, event});
    all.push_back({"=evil\x1b[2J\n\"name\",\xff", 2, 3'000'000, event, "@module"});
  }
  return window_of(kMidnight, all);
}

}  // namespace

TEST_CASE("figures keep four digits") {
  CHECK(present::format_amount(2'991'400'000, Unit::count) == "2.991 G");
  CHECK(present::format_amount(999'970, Unit::count) == "1.000 M");
  CHECK(present::format_amount(-42.126, Unit::count) == "-42.13");
  CHECK(present::format_amount(598'210'000, Unit::nanoseconds) == "598.2 ms");
  CHECK(present::format_percent(1e-6) == "<0.1%");
  CHECK(present::with_commas(1'234'567) == "1,234,567");
  CHECK(present::width_of("a\u6f22e\u0301") == 4);
}

TEST_CASE("a report gives its head, each event's modules, each module's events, and CPU times") {
  const Zone zone("UTC0");
  const TempDir dir;
  Window window = window_of(
      kMidnight,
      {{"f", 7500, 4000}, {"?g", 2500, 4000, "cycles", "libc.so.6"}, {"f", 1000, 15'000, "instructions"}});
  window.events[0].counters.lost = {100, 0, 0, 0};
  window.events[0].counters.throttled = 2 * kSecond;
  window.cpu_times = {{0, 6 * kSecond, kSecond, 3 * kSecond}, {1, 0, 0, 10 * kSecond}};
  window.markers = {{kMidnight + kSecond, "deploy", std::string("v2"), 77, 0, true}};
  Run run = run_at(kMidnight);
  run.missing = {{"dcache-miss", "this CPU lacks it"}};
  record(dir.path(), {window}, run);

  const std::string text = present::text_report(profile_by(dir.path(), {"module"}), {});
  const std::vector<std::string> lines = squeezed(text);
  CAPTURE(text);
  for (const char* line :
       {"Range 2026-12-24 00:00:00 to 00:00:10 UTC, 10.0 s sampled",
        "Source kmod, backend msr: the counters were free", "dcache-miss: this CPU lacks it",
        "cycles: what it counts", "10,000 samples at 997 Hz", "100 lost (1.0%)", "throttled for 2.0 s",
        "7,500 10,000 75.0% 0.9 3.000 M app", "app 3.000 M 1.500 M", "libc.so.6 1.000 M 0", "app 2.00",
        "cpi of libc.so.6", "total 1.00 5.0% 6.00 30.0% 13.00 65.0%",
        "25.0% libc.so.6: install its debug files", "00:00:01.000 0 77 deploy v2"}) {
    CAPTURE(line);
    CHECK(mentions(lines, line));
  }
}

TEST_CASE("many events and long or hostile names stay text, within 80 columns") {
  const TempDir dir;
  record(dir.path(), {crowded_window()});
  const auto by = GENERATE(values<std::vector<std::string>>(
      {{"module"}, {"function"}, {"address"}, {"context"}, {"time"}, {"pid"}, {"container", "function"}}));
  query::History base({{dir.path()}}, kMidnight);
  query::History now({{dir.path()}}, kMidnight);
  const std::string text =
      present::text_report(profile_by(dir.path(), by), {}) +
      present::format_named("text").diff(query::compare(base, now, {.by = {"function"}}), {});
  for (const std::string& line : lines_of(text)) {
    CAPTURE(line);
    REQUIRE(present::width_of(line) <= 80);
    REQUIRE(line.find_first_of("\x1b\xff") == std::string::npos);
  }
  CHECK(mentions({text}, "skid") == (by[0] == "address"));
}

TEST_CASE("CSV has a line for each event and row, and no formula") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{"=sum(a, b)", 30, 1000}, {"plain", 10, 1000}})});
  const std::vector<std::string> lines =
      lines_of(present::format_named("csv").report(profile_by(dir.path(), {"function"}), {}));
  REQUIRE(lines.size() == 3);
  CHECK(lines[0] ==
        "event,module,function,samples,total,active_seconds,per_second,share,share_low,share_high");
  CHECK(lines[1].starts_with("cycles,app,\"'=sum(a, b)\",30,30000,10,3000,0.75,"));
}

TEST_CASE("a run's reports cover that run, and while it goes on its last five minutes too") {
  const TempDir dir;
  const WallTime now = os::wall_now();
  record(dir.path(), {window_of(now - kDay, {{.module = "earlier-run"}})});
  store::Writer writer(dir.path(), {});
  const RunId run = writer.begin_run(run_at(now - kHour));
  const auto report = [&](bool sampling) { return present::run_reports(dir.path(), run, sampling).text; };
  CHECK(mentions({report(true)}, "backend msr"));

  writer.append(window_of(now - kHour, {{.module = "long-ago"}}));
  writer.append(window_of(now - kWindow, {{.module = "just-now"}}));
  const std::string text = report(true);
  const std::string recent = text.substr(text.rfind("The last five minutes"));
  CHECK(mentions({text}, "long-ago"));
  CHECK_FALSE(mentions({text}, "earlier-run"));
  CHECK(mentions({recent}, "just-now"));
  CHECK_FALSE(mentions({recent}, "long-ago"));

  writer.end_run();
  CHECK_FALSE(mentions({report(false)}, "five minutes"));
  CHECK(mentions({present::run_reports(dir.path(), run, false).json}, "just-now"));
}

TEST_CASE("a period that was asked for has its mean beside it only if it was lengthened") {
  const auto [weight, words] = GENERATE(table<std::uint64_t, std::string>(
      {{1020, "at a period of 1,000; none"}, {1500, "at a period of 1,000 (mean period 1.500 k); none"}}));
  const TempDir dir;
  Window window = window_of(kMidnight, {{"f", 100, weight}});
  window.events[0].kind.period = 1000;
  record(dir.path(), {window});
  CHECK(mentions(squeezed(present::text_report(profile_by(dir.path(), {"module"}), {200})), words));
}

TEST_CASE("the head explains [unsampled], and the mean period is that of the samples") {
  const TempDir dir;
  Window window = window_of(kMidnight, {{"?[unsampled]", 300, 1000, "cycles", "[unsampled]"}, {"f", 100}});
  window.modules[0].kind = ModuleKind::unsampled;
  window.counts[0].samples = 0;
  record(dir.path(), {window});
  const auto lines = squeezed(present::text_report(profile_by(dir.path(), {"module"}), {200}));
  CHECK(mentions(lines, "100 samples at 997 Hz (mean period 1.000 k)"));
  CHECK(mentions(lines, "75.0% is [unsampled]: counted in tasks too short to be sampled"));
  CHECK(mentions(lines, "0 10,000 75.0%"));
  CHECK_FALSE(mentions(lines, "has no name"));
}

}  // namespace made_up
