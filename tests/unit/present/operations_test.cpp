// SPDX-License-Identifier: GPL-2.0-or-later
// Branches and loads, from a made-up window through the store to each format.
#include <nlohmann/json.hpp>

#include "present/format.h"
#include "present/json.h"
#include "present/text/text_report.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

void add_operation(Window& window, const Samples& where, Outcome outcome, std::uint64_t latency = 0,
                   std::uint64_t data = 0) {
  const CountKey key{.frame = add_frame(window, where, where.function)};
  const std::uint32_t target = is_branch(outcome) ? add_frame(window, {.offset = 8}, "callee") : 0;
  window.operations.push_back(
      {{key, where.count, where.count * where.weight}, outcome, target, data, where.count * latency});
}

Window window_with_operations(WallTime from) {
  Window window = window_of(from, {{.count = 100}});
  add_operation(window, {"often", 60}, Outcome::predicted);
  add_operation(window, {"often", 20}, Outcome::mispredicted);
  add_operation(window, {.function = "seldom", .count = 20, .offset = 3}, Outcome::branch);
  add_operation(window, {"hits", 90}, Outcome::l1, 0, 0x1000);
  add_operation(window, {"slow", 2}, Outcome::memory, 300, 0x2008);
  add_operation(window, {"slow", 1}, Outcome::l2, 12, 0x2010);
  // Fewer and quicker than those, but each stands for more.
  add_operation(window, {"heavy", 1, 100'000}, Outcome::l3, 40, 0x3000);
  return window;
}

Run run_with_operations(WallTime started) {
  Run run = run_at(started);
  run.sees_branches = run.sees_loads = true;
  return run;
}

nlohmann::json rows_of(const query::Profile& profile) {
  return nlohmann::json::parse(present::json_report(profile))["events"][0]["rows"];
}

}  // namespace

TEST_CASE("branches are ranked with their mispredictions, over the runs that took them") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{.count = 7}})});
  CHECK(message_of<Error>([&] { profile_by(dir.path(), {"branch"}); }) ==
        "this range holds no branch records; sample with --branches");
  record(dir.path(), {window_with_operations(kMidnight + kHour)}, run_with_operations(kMidnight + kHour));

  const query::Profile profile = profile_by(dir.path(), {"branch"});
  const nlohmann::json rows = rows_of(profile);
  REQUIRE(rows.size() == 2);
  CHECK(rows[0]["branch"] == "often+0x0 -> callee+0x8");
  CHECK((rows[0]["share"] == 0.8 && rows[0]["mispredicted_share"] == 0.25 && rows[0]["per_second"] == 8000));
  CHECK((rows[1]["from"] == "seldom+0x3" && rows[1]["mispredicted_share"].is_null()));
  CHECK(mentions(profile.overview.notes, "Runs without branch records are left out"));
  CHECK(profile.overview.warnings.empty());
  CHECK(present::format_named("csv").report(profile, {}).find(",0.25\n") != std::string::npos);
  CHECK(present::text_report(profile, {}).find("100 branch records, 25.0% of them mispredicted") !=
        std::string::npos);
  CHECK(samples_of(profile_of({.dirs = {dir.path()}, .filter = {.patterns = {{"function", {"seldom"}}}}},
                              {.by = {"target"}})) == Sums{{"app seldom callee", 20}});
  CHECK(samples_of(profile_by(dir.path(), {"function"})) == Sums{{"app main", 107}});
}

TEST_CASE("loads are ranked by the latency that they stand for") {
  const TempDir dir;
  record(dir.path(), {window_with_operations(kMidnight)}, run_with_operations(kMidnight));
  const nlohmann::json rows =
      rows_of(profile_of({.dirs = {dir.path()}}, {.by = {"function"}, .loads = true}));
  REQUIRE(rows.size() == 3);
  CHECK(rows[0]["function"] == "heavy");
  CHECK(rows[0]["latency_share"] == Approx(4'000'000.0 / (4'000'000 + 612'000)));
  CHECK((rows[1]["function"] == "slow" && rows[1]["mean_latency"] == 204 && rows[1]["miss_share"] == 1));
  CHECK((rows[2]["mean_latency"].is_null() && rows[2]["miss_share"] == 0));
  CHECK(samples_of(profile_by(dir.path(), {"level"})) ==
        Sums{{"L1", 90}, {"L2", 1}, {"L3", 1}, {"memory", 2}});
  CHECK(samples_of(profile_of({.dirs = {dir.path()}}, {.by = {"data"}, .bucket = 64})) ==
        Sums{{"100 0x1000", 90}, {"100 0x2000", 3}, {"100 0x3000", 1}});
  CHECK_THROWS_AS(profile_by(dir.path(), {"branch", "level"}), UsageError);
}

TEST_CASE("a filter on branches or loads makes the report one of them") {
  const TempDir dir;
  record(dir.path(), {window_with_operations(kMidnight)}, run_with_operations(kMidnight));
  const auto with = [&](const std::string& key, const std::string& pattern) {
    return samples_of(
        profile_of({.dirs = {dir.path()}, .filter = {.patterns = {{key, {pattern}}}}}, {.by = {"function"}}));
  };
  CHECK(with("branch", "often+0x0 -> callee+0x8") == Sums{{"app often", 80}});
  CHECK(with("from", "seldom+0x3") == Sums{{"app seldom", 20}});
  CHECK(with("to", "callee+0x8") == Sums{{"app often", 80}, {"app seldom", 20}});
  CHECK(with("target", "often").empty());
  CHECK(with("level", "memory") == Sums{{"app slow", 2}});
  CHECK(with("data", "0x20*") == Sums{{"app slow", 3}});
}

TEST_CASE("a roll-up keeps the samples, and says that the branches are gone") {
  const TempDir dir;
  record(dir.path(), {window_with_operations(kMidnight), window_with_operations(kMidnight + kWindow)},
         run_with_operations(kMidnight));
  {
    store::Writer writer(dir.path(), {}, kMidnight);
    maintain(writer, kMidnight + 3 * kDay);
  }
  const query::Profile profile = profile_by(dir.path(), {"branch"});
  CHECK(profile.rows.empty());
  CHECK(mentions(profile.overview.warnings, "rolled-up history keeps no branches"));
  CHECK(samples_of(profile_by(dir.path(), {"function"})) == Sums{{"app main", 200}});
}

}  // namespace made_up
