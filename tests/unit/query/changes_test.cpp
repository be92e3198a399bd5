// SPDX-License-Identifier: GPL-2.0-or-later
// Changes in made-up stores.
#include "query/changes/changes.h"

#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

/// Three hours of minutes. `parse` doubles at that minute, and `backup` runs for two minutes in each twenty.
std::vector<Window> hours_with_step(int step) {
  std::vector<Window> windows;
  for (int minute = 0; minute < 180; ++minute) {
    std::vector<Samples> samples{{"parse", (minute < step ? 1000U : 2000U) + minute * 7 % 50},
                                 {"serve", 3000U + minute * 13 % 90}};
    if (minute % 20 < 2) samples.push_back({.function = "copy", .count = 5000, .process = "backup"});
    windows.push_back(window_of(kMidnight + minute * kMinute, samples, kMinute));
  }
  return windows;
}

query::Changes changes_in(const query::Selection& selection, const std::string& key = "function",
                          std::uint64_t most_hits = query::kHitsForChanges) {
  query::History history(selection, kMidnight + kDay);
  return query::find_changes(history, selection, {.by = {key}}, most_hits);
}

}  // namespace

TEST_CASE("a change has its moment and both rates, however few windows may be read") {
  const TempDir dir;
  record(dir.path(), hours_with_step(107));
  const std::uint64_t most_hits = GENERATE(as<std::uint64_t>(), query::kHitsForChanges, 200);
  const query::Changes found = changes_in({.dirs = {dir.path()}}, "function", most_hits);
  CHECK((found.windows_read < 180) == (most_hits == 200));
  CHECK(found.overview.windows == 180);
  REQUIRE(found.changes.size() == 1);
  const query::RateChange& change = found.changes[0];
  CHECK(joined(change.labels) == "app parse");
  CHECK(change.at == kMidnight + 107 * kMinute);
  CHECK(change.before == Approx(1025'000.0 / 60).epsilon(0.01));
  CHECK(change.after == Approx(2025'000.0 / 60).epsilon(0.01));
}

TEST_CASE("a change is found in rolled-up history, and the end of that is none") {
  const TempDir dir;
  {
    store::Writer writer(dir.path(), {.keep_windows = kHour, .keep_minutes = 4 * kHour}, kMidnight);
    writer.begin_run(run_at(kMidnight));
    for (int part = 0; part < 24 * 12; ++part) {
      std::vector<Samples> samples{{"parse", (part < 9 * 12 ? 1000U : 2000U) + part * 7 % 50}};
      if (part % 12 == 3) samples.push_back({"hourly", 20'000});
      REQUIRE(writer.append(window_of(kMidnight + part * 5 * kMinute, samples, 5 * kMinute)));
    }
    maintain(writer, kMidnight + kDay);
  }
  const query::Changes found = changes_in({.dirs = {dir.path()}});
  REQUIRE(found.overview.coarsest == RollupLevel::hour);
  REQUIRE(found.changes.size() == 1);
  CHECK(joined(found.changes[0].labels) == "app parse");
  CHECK(found.changes[0].at == kMidnight + 9 * kHour);
}

TEST_CASE("a change lists the marker, the build and the process that came with it, and no others") {
  std::vector<Window> windows;
  for (int window = 0; window < 40; ++window) {
    const bool deployed = window >= 25;
    windows.push_back(
        window_of(kMidnight + window * kWindow,
                  {{.function = "parse",
                    .count = deployed ? 2000U : 1000U,
                    .build = deployed ? "bb22" : "aa11",
                    .pid = deployed ? 101U : 100U},
                   {.function = "poll", .count = 1000, .module = "cron", .process = "cron", .pid = 7}}));
  }
  windows[5].markers.push_back({.time = windows[6].from, .name = "long before", .trusted = true});
  windows[24].markers.push_back({.time = windows[25].from, .name = "deploy", .trusted = true});
  const TempDir dir;
  record(dir.path(), windows);
  const query::Changes found =
      changes_in({.dirs = {dir.path()}}, GENERATE("function", "module", "process", "container"));
  REQUIRE(found.changes.size() == 1);
  std::vector<std::tuple<query::Coincidence::Kind, std::string, std::string>> also;
  for (const query::Coincidence& each : found.changes[0].coincidences)
    also.emplace_back(each.kind, each.name, each.detail);
  using enum query::Coincidence::Kind;
  CHECK(also == decltype(also){{marker, "deploy", ""},
                               {new_build, "app", "bb22"},
                               {new_process, "app", "101"},
                               {ended_process, "app", "100"}});
}

TEST_CASE("each host has series of its own") {
  const TempDir first;
  const TempDir second;
  record(first.path(), hours_with_step(180));
  record(second.path(), hours_with_step(50), run_at(kMidnight, "beta"));
  const query::Changes found = changes_in({.dirs = {first.path(), second.path()}});
  REQUIRE(found.changes.size() == 1);
  CHECK(joined(found.changes[0].labels) == "beta app parse");
  CHECK(found.changes[0].diff_command.find("--host beta") != std::string::npos);
}

}  // namespace made_up
