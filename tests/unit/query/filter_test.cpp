// SPDX-License-Identifier: GPL-2.0-or-later
#include <random>

#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

using Patterns = query::Filter::Patterns;

query::Profile filtered(const std::vector<std::string>& dirs, const Patterns& patterns,
                        const query::Breakdown& breakdown = {}) {
  return profile_of({.dirs = dirs, .filter = {.patterns = patterns}}, breakdown);
}

std::uint64_t passing(const std::string& dir, const Patterns& patterns) {
  return filtered({dir}, patterns).overview.events.at(0).amount.samples;
}

/// The label of each key, as the manual describes it.
std::map<std::string, std::string> expected_labels(const Samples& samples) {
  return {{"module", samples.module},
          {"function", samples.function},
          {"address", samples.function + (samples.offset == 0 ? "+0x0" : "+0x20")},
          {"line", samples.module + ":?"},
          {"file", "[unknown]"},
          {"build", samples.build},
          {"process", samples.process},
          {"pid", std::to_string(samples.pid)},
          {"thread", "worker"},
          {"tid", std::to_string(samples.pid + 1)},
          {"cgroup", "/pods/" + samples.container},
          {"container", samples.container},
          {"cpu", std::to_string(samples.cpu)},
          {"mode", samples.mode == Mode::user ? "user" : "kernel"},
          {"context", samples.context == Context::task ? "task" : "softirq"},
          {"interrupts", samples.flags == 0 ? "on" : "off"},
          {"preemption", "unknown"},
          {"host", "alpha"}};
}

Samples random_samples(std::mt19937& random) {
  const auto either = [&](auto first, auto second) { return random() % 2 == 0 ? first : second; };
  const bool library = either(true, false);
  return {.function = either("parse", "copy"),
          .count = 1 + random() % 50,
          .module = library ? "libz.so" : "app",
          .build = library ? "cc33" : either("aa11", "bb22"),
          .offset = either(0U, 0x20U),
          .process = either("app", "cron"),
          .container = either("web", "db"),
          .pid = either(7U, 100U),
          .cpu = either(0U, 3U),
          .mode = either(Mode::user, Mode::kernel),
          .context = either(Context::task, Context::softirq),
          .flags = either(std::uint8_t{0}, kInterruptsOff)};
}

}  // namespace

TEST_CASE("any filters together keep just the samples that have their labels") {
  std::mt19937 random(15);
  std::vector<Samples> all;
  std::vector<Window> windows;
  for (int index = 0; index < 4; ++index) {
    std::vector<Samples> some(30);
    std::ranges::generate(some, [&] { return random_samples(random); });
    windows.push_back(window_of(kMidnight + index * kWindow, some));
    all.insert(all.end(), some.begin(), some.end());
  }
  const TempDir dir;
  record(dir.path(), windows);

  for (int round = 0; round < 100; ++round) {
    Patterns patterns;
    for (const auto& [key, label] : expected_labels(all[random() % all.size()])) {
      if (random() % 7 == 0) patterns[key] = {label};
    }
    const std::string by = std::array{"module", "function", "cpu"}.at(round % 3);
    Sums rows;
    std::uint64_t kept = 0;
    std::uint64_t unfiltered = 0;
    for (const Samples& samples : all) {
      auto labels = expected_labels(samples);
      unfiltered += samples.count;
      if (!std::ranges::all_of(patterns,
                               [&](const auto& each) { return labels[each.first] == each.second[0]; }))
        continue;
      kept += samples.count;
      rows[labels[by]] += samples.count;
    }
    const query::Profile profile = filtered({dir.path()}, patterns, {.by = {by}});
    INFO(profile.overview.filter << " by " << by);
    Sums found;
    for (const query::Row& row : profile.rows)
      found[query::label_text(row.labels.back())] += row.figures[0].amount.samples;
    CHECK(found == rows);
    const query::EventOverview& event = profile.overview.events.at(0);
    CHECK(event.amount.samples == kept);
    CHECK(event.amount.total == kept * 1000);
    CHECK(event.unfiltered.samples == unfiltered);
    CHECK(event.active_seconds == 40);
    CHECK(profile.overview.unmatched.empty());
  }
}

TEST_CASE("rolled-up history is left out only by the filters on what it lacks") {
  const TempDir dir;
  const std::vector<Samples> samples{{.count = 3, .cpu = 1, .mode = Mode::kernel}, {.count = 4}};
  record(dir.path(), {window_of(kMidnight, samples), window_of(kMidnight + kWindow, samples)});
  {
    store::Writer writer(dir.path(), {}, kMidnight);
    maintain(writer, kMidnight + 3 * kDay);
  }
  record(dir.path(), {window_of(kMidnight + 3 * kDay, samples)});
  const query::Overview by_mode = filtered({dir.path()}, {{"mode", {"kernel"}}}).overview;
  CHECK(by_mode.events.at(0).amount.samples == 9);
  CHECK(by_mode.events.at(0).active_seconds == 30);
  CHECK(by_mode.warnings.empty());
  CHECK(filtered({dir.path()}, {{"line", {"*"}}}).overview.events.at(0).amount.samples == 21);

  for (const auto& [key, pattern, kept, lacking] :
       {std::tuple{"cpu", "1", 3U, "CPUs"}, {"tid", "101", 7U, "threads"}, {"thread", "*", 7U, "threads"}}) {
    const query::Overview overview = filtered({dir.path()}, {{key, {pattern}}}).overview;
    CHECK(overview.events.at(0).amount.samples == kept);
    CHECK(overview.events.at(0).active_seconds == 10);
    CHECK(mentions(overview.warnings, std::string("rolled-up history keeps no ") + lacking));
  }
}

TEST_CASE("a filter on the host leaves the time of other hosts out of the rates") {
  const TempDir alpha;
  const TempDir beta;
  record(alpha.path(), {window_of(kMidnight, {{.count = 3}})});
  record(beta.path(), {window_of(kMidnight + kHour, {{.count = 4}}, 2 * kWindow)},
         run_at(kMidnight + kHour, "beta"));
  const std::vector both{alpha.path(), beta.path()};
  const query::Overview overview = filtered(both, {{"host", {"b*"}}}).overview;
  CHECK(overview.events.at(0).amount.samples == 4);
  CHECK(overview.events.at(0).active_seconds == 20);
  CHECK(overview.from == kMidnight + kHour);
  CHECK(overview.runs.size() == 1);

  const query::Selection misspelt{.dirs = both, .run = "1", .filter = {.patterns = {{"host", {"bta"}}}}};
  CHECK(profile_of(misspelt).overview.warnings ==
        std::vector<std::string>{"no host 'bta' has samples here; did you mean beta?"});
}

TEST_CASE("unsampled events belong to no thread, CPU or mode") {
  Window window = window_of(
      kMidnight, {{.count = 3, .pid = 0}, {.count = 0, .module = "[unsampled]", .build = "00", .pid = 0}});
  window.modules.back().kind = ModuleKind::unsampled;
  window.counts.back().total = 500;
  const TempDir dir;
  record(dir.path(), {window});
  const auto total = [&](const Patterns& patterns) {
    return filtered({dir.path()}, patterns).overview.events.at(0).amount.total;
  };
  CHECK(total({}) == 3500);
  CHECK(total({{"pid", {"0"}}}) == 3000);
  CHECK(total({{"cpu", {"0"}}}) == 3000);
  CHECK(total({{"mode", {"user"}}}) == 3000);
  CHECK(total({{"thread", {"[unsampled]"}}}) == 500);
}

TEST_CASE("a filter on addresses also chooses the callers that have rows") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{.function = "leaf", .count = 5, .callers = {"work", "main"}},
                                            {.function = "work", .count = 2, .callers = {"main"}},
                                            {.function = "main", .count = 1}})});
  const query::Profile profile = filtered({dir.path()}, {{"address", {"leaf+*", "work+0x0"}}},
                                          {.by = {"function"}, .totals = query::Totals::ranked});
  CHECK(samples_of(profile) == Sums{{"app leaf", 5}, {"app work", 2}});
  CHECK(profile.rows.at(0).figures[0].inclusive.samples == 7);
}

TEST_CASE("each filter takes the label that a report gives to a missing name") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{.count = 3, .process = "", .container = ""}, {.count = 4}})});
  CHECK(passing(dir.path(), {{"container", {"[none]"}}}) == 3);
  CHECK(passing(dir.path(), {{"container", {""}}}) == 3);
  CHECK(passing(dir.path(), {{"process", {"[unknown]"}}}) == 3);
  CHECK(passing(dir.path(), {{"line", {"main.c:3"}}}) == 0);
}

TEST_CASE("a misspelt name is reported, and a number that nothing has is not") {
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, {{.count = 3}})});
  const auto warnings = [&](const Patterns& patterns) {
    return filtered({dir.path()}, patterns).overview.warnings;
  };
  using Lines = std::vector<std::string>;
  CHECK(warnings({{"thread", {"wroker"}}}) ==
        Lines{"no thread 'wroker' has samples here; did you mean worker?"});
  CHECK(warnings({{"cpu", {"0", "1"}}}).empty());
  CHECK(warnings({{"mode", {"guest"}}, {"pid", {"100"}}}) ==
        Lines{"no sample matches --pid 100 --mode guest"});
  CHECK(warnings({{"process", {"ap"}}, {"thread", {"worker"}}}) ==
        Lines{"no process 'ap' has samples here; did you mean app?"});
}

}  // namespace made_up
