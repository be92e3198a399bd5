// SPDX-License-Identifier: GPL-2.0-or-later
// The gate, on made-up runs of a command that keeps one CPU busy.
#include "query/compare/gate.h"
#include "query/compare/comparison.h"

#include <random>

#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

/// Milliseconds, and so samples, by function.
using Work = std::map<std::string, std::uint64_t>;

/// A store of runs, which start a minute apart.
class Runs {
 public:
  void add(const Work& work, const std::string& scope = "gzip (a) (pid 7, on CPU 0-1)",
           int counted_part = 1) {
    std::vector<Samples> samples;
    Nanos duration = 0;
    for (const auto& [function, time] : work) {
      samples.push_back({function, time / counted_part, kMillisecond});
      duration += static_cast<Nanos>(time) * kMillisecond;
    }
    Window window = window_of(kMidnight + count_ * kMinute, samples, duration);
    window.events[0].active /= counted_part;
    if (work.begin()->first == "[unsampled]") {
      window.modules[0] = {ModuleKind::unsampled, "", "[unsampled]"};
      window.counts[0].samples = 0;
    }
    Run run = run_at(window.from);
    run.scope = scope;
    record(dir_.path(), {window}, run);
    ++count_;
  }

  /// Runs `first` and the following ones with as many after them.
  [[nodiscard]] query::Comparison compare(int first = 1, int each = 1,
                                          std::optional<query::Per> per = {}) const {
    const auto side = [&](int from) {
      return query::Selection{.dirs = {dir_.path()},
                              .run = std::to_string(from) + "-" + std::to_string(from + each - 1)};
    };
    query::History base(side(first), kMidnight);
    query::History now(side(first + each), kMidnight);
    return query::compare(base, now, {.by = {"function"}}, per);
  }

 private:
  TempDir dir_;
  int count_ = 0;
};

bool fails(const query::Comparison& result, double percent = 25) {
  REQUIRE(result.doubt.empty());
  return !query::regressions(result, percent).empty();
}

/// The first half of the runs are the base.
bool fails(const std::vector<Work>& all) {
  Runs runs;
  for (const Work& work : all) runs.add(work);
  return fails(runs.compare(1, static_cast<int>(all.size() / 2)));
}

}  // namespace

TEST_CASE("commands are compared per run, and all else per second") {
  const auto [scope, per] =
      GENERATE(table<std::string, query::Per>({{"make -j8 (pid 42)", query::Per::run},
                                               {"pid 42", query::Per::second},
                                               {"cgroup /a (pid 1)", query::Per::second},
                                               {"the whole machine", query::Per::second}}));
  Runs runs;
  runs.add({{"f", 500}}, scope);
  runs.add({{"f", 1000}}, scope);
  CHECK(runs.compare().per == per);
  CHECK(fails(runs.compare()) == (per == query::Per::run));
  CHECK(runs.compare(1, 1, query::Per::run).events[0].whole.relative() == Approx(1));
  CHECK(runs.compare(1, 1, query::Per::second).events[0].whole.relative() == Approx(0).margin(1e-9));
}

TEST_CASE("an event that took turns stands for the whole run") {
  Runs runs;
  runs.add({{"f", 1000}});
  runs.add({{"f", 1000}}, "gzip (pid 8)", 4);
  CHECK(runs.compare().events[0].whole.value == Approx(1e9));
}

TEST_CASE("with one run a side, the gate goes by sampling error, the threshold and a row's size") {
  CHECK(fails({{{"f", 50}}, {{"f", 100}}}));
  CHECK_FALSE(fails({{{"f", 1000}}, {{"f", 500}}}));
  CHECK_FALSE(fails({{{"slow", 1000}}, {{"fast", 500}}}));
  CHECK_FALSE(fails({{{"f", 10'000}}, {{"f", 12'000}}}));
  CHECK(fails({{{"f", 100}, {"g", 900}}, {{"f", 400}, {"g", 600}}}));
  CHECK(fails({{{"f", 1000}}, {{"f", 1000}, {"new", 150}}}));
  CHECK_FALSE(fails({{{"f", 10'000}, {"tiny", 50}}, {{"f", 10'000}, {"tiny", 250}, {"new", 90}}}));
}

TEST_CASE("what is unsampled counts in the whole, and its shifts fail no row") {
  CHECK(fails({{{"[unsampled]", 500}}, {{"[unsampled]", 1000}}}));
  CHECK(fails({{{"[unsampled]", 500}, {"f", 100}}, {{"[unsampled]", 1000}, {"f", 100}}}));
  CHECK_FALSE(fails({{{"[unsampled]", 800}, {"f", 200}}, {{"f", 1000}}}));
  CHECK_FALSE(fails({{{"f", 1000}}, {{"[unsampled]", 800}, {"f", 200}}}));
}

TEST_CASE("a side that lost many samples, or whose run never ended, gives no verdict") {
  const TempDir base;
  const TempDir now;
  Window window = window_of(kMidnight, {{.count = 1000}});
  Run run = run_at(kMidnight);
  run.scope = "make (pid 9)";
  record(base.path(), {window}, run);
  const auto doubt = [&] {
    query::History before({{base.path()}}, kMidnight);
    query::History after({{now.path()}}, kMidnight);
    return query::compare(before, after, {}).doubt;
  };
  SECTION("lost") {
    window.events[0].counters.lost[0] = 1000;
    record(now.path(), {window}, run);
    CHECK(mentions({doubt()}, "lost 1000 samples"));
  }
  SECTION("killed") {
    store::Writer writer(now.path(), store::Limits::none());
    writer.begin_run(run);
    writer.append(window);
    CHECK(mentions({doubt()}, "has not ended"));
  }
}

TEST_CASE("several runs give the noise") {
  const auto totals = [](std::initializer_list<std::uint64_t> times) {
    std::vector<Work> all;
    for (const std::uint64_t time : times) all.push_back({{"f", time}});
    return all;
  };
  CHECK(fails(totals({1000, 1010, 990, 1400, 1390, 1410})));
  CHECK_FALSE(fails(totals({600, 1500, 900, 2100, 700, 1400})));
  CHECK_FALSE(fails(totals({1000, 1010, 990, 1000, 2200, 1000})));
  CHECK(fails(totals({900, 1150, 1800, 2300})));
}

TEST_CASE("among noisy runs, doubled work always fails the gate, and the same work passes") {
  constexpr int kTrials = 15;
  const int each = GENERATE(2, 5);
  const double rise = GENERATE(1, 2);
  std::mt19937_64 random(11);  // NOLINT(cert-msc*)
  Runs runs;
  for (int run = 0; run < kTrials * 2 * each; ++run) {
    const double speed = std::normal_distribution<double>(1, 0.07)(random) * (run / each % 2 == 1 ? rise : 1);
    Work work;
    for (int function = 1; function <= 7; ++function) {
      // The smaller a function, the more it varies.
      const double wobble = std::lognormal_distribution<double>(0, 0.005 * (1U << function))(random);
      work["f" + std::to_string(function)] =
          std::poisson_distribution<std::uint64_t>(speed * wobble * (1000U >> function))(random);
    }
    runs.add(work);
  }
  for (int trial = 0; trial < kTrials; ++trial) {
    CAPTURE(each, rise, trial);
    CHECK(fails(runs.compare(1 + trial * 2 * each, each)) == (rise == 2));
  }
}

}  // namespace made_up
