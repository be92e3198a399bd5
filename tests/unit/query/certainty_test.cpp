// SPDX-License-Identifier: GPL-2.0-or-later
// Intervals and comparisons, against simulations whose truth is known.
#include <random>

#include "query/compare/comparison.h"
#include "query/compare/matching.h"
#include "query/statistics.h"
#include "unit/catch.h"
#include "unit/store/made_up.h"

namespace made_up {
namespace {

constexpr int kWindowsPerSide = 6;

/// Twelve functions, of which f0 has a tenth of the work and is scaled by `rise`. Each function's
/// work varies by `noise` from window to window, and is then sampled at random.
Window noisy_window(std::mt19937_64& random, WallTime from, double noise, double rise) {
  std::normal_distribution<double> wobble(1, noise);
  std::vector<Samples> all;
  for (int function = 0; function < 12; ++function) {
    const double work = (function == 0 ? 1000 * rise : 9000.0 / 11) * wobble(random);
    all.push_back({"f" + std::to_string(function), std::poisson_distribution<std::uint64_t>(work)(random)});
  }
  return window_of(from, all);
}

query::Comparison compare_stores(const query::Selection& base, const query::Selection& now) {
  query::History before(base, kMidnight);
  query::History after(now, kMidnight);
  return query::compare(before, after, {.by = {"function"}});
}

/// Stores `stretches` of noisy windows, every second one with `rise`, and compares each with the next.
std::vector<query::EventComparison> compare_stretches(int stretches, double noise, double rise) {
  std::mt19937_64 random(42);  // NOLINT(cert-msc*)
  const TempDir dir;
  std::vector<Window> windows;
  for (int index = 0; index < stretches * kWindowsPerSide; ++index) {
    windows.push_back(noisy_window(random, kMidnight + index * kWindow, noise,
                                   index / kWindowsPerSide % 2 == 1 ? rise : 1));
  }
  record(dir.path(), windows);
  const auto stretch = [&](int index) {
    return query::Selection{
        {dir.path()}, at(kMidnight + index * kMinute), at(kMidnight + (index + 1) * kMinute)};
  };
  std::vector<query::EventComparison> results;
  for (int index = 0; index + 1 < stretches; index += rise == 1 ? 1 : 2) {
    results.push_back(compare_stores(stretch(index), stretch(index + 1)).events.at(0));
  }
  return results;
}

query::Comparison compare_windows(const std::vector<Samples>& base, const std::vector<Samples>& now) {
  const TempDir first;
  const TempDir second;
  record(first.path(), {window_of(kMidnight, base)});
  record(second.path(), {window_of(kMidnight + kHour, now)});
  return compare_stores({{first.path()}}, {{second.path()}});
}

}  // namespace

TEST_CASE("intervals cover the truth in 93 to 97% of 2,000 trials") {
  const double truth = GENERATE(0.03, 0.1, 0.6);
  // A period that adapts gives a function's samples other weights than the rest's, and uneven ones.
  const double heavier = GENERATE(1.0, 4.0);
  std::mt19937_64 random(7);  // NOLINT(cert-msc*)
  const double chance = truth / heavier / (truth / heavier + 1 - truth);
  int covered = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const auto draw = [&](double expected, double mean_weight) {
      Amount amount;
      // Nine in ten samples are light, and the tenth is eleven times as heavy.
      for (const auto& [part, scale] : {std::pair(0.9, 0.5), {0.1, 5.5}}) {
        const auto samples = std::poisson_distribution<std::uint64_t>(expected * part)(random);
        const auto weight = static_cast<std::uint64_t>(mean_weight * (heavier == 1 ? 1 : scale));
        amount += {samples, samples * weight, static_cast<double>(samples * weight * weight)};
      }
      return amount;
    };
    const Amount part = draw(10'000 * chance, 1000 * heavier);
    Amount whole = draw(10'000 * (1 - chance), 1000);
    const query::Share share = query::share_of(part, whole += part);
    covered += share.low <= truth && truth <= share.high ? 1 : 0;
  }
  CAPTURE(truth, heavier);
  CHECK(covered >= 1860);
  CHECK(covered <= 1940);
}

TEST_CASE("intervals and tails agree with published tables") {
  // Newcombe (1998), table II: Wilson's interval for 81 of 263, and for 0 of 20.
  const query::Share some = query::share_of({81, 81, 81}, {263, 263, 263});
  CHECK(some.low == Approx(0.2553).margin(1e-4));
  CHECK(some.high == Approx(0.3662).margin(1e-4));
  CHECK(query::share_of({}, {20, 20, 20}).high == Approx(0.1611).margin(1e-4));
  CHECK(query::student_tail(12.706, 1) == Approx(0.05).epsilon(1e-3));
  CHECK(query::student_tail(4.032, 5) == Approx(0.01).epsilon(1e-3));
  CHECK(query::student_tail(-4.587, 10) == Approx(0.001).epsilon(1e-3));
}

TEST_CASE("comparing identical work flags something in at most 18 of 200") {
  const double noise = GENERATE(1e-9, 0.15);
  const std::vector<query::EventComparison> results = compare_stretches(201, noise, 1);
  REQUIRE(results.size() == 200);
  const auto flagged = std::ranges::count_if(results, [](const query::EventComparison& event) {
    return event.whole.significant || std::ranges::any_of(event.rows, &query::RowChange::significant);
  });
  CAPTURE(noise);
  CHECK(flagged <= 18);
}

TEST_CASE("a rise of 20% in a function with a 10% share is found, and ranked first") {
  for (const query::EventComparison& event : compare_stretches(40, 0.02, 1.2)) {
    CHECK(joined(event.rows.at(0).labels) == "app f0");
    CHECK(event.rows.at(0).rose_above(10));
    CHECK_FALSE(event.rows.at(0).rose_above(30));
  }
}

TEST_CASE("doubled work shows as doubled, though its share hardly moves") {
  const query::Comparison result =
      compare_windows({{"hot", 9400}, {"cold", 600}}, {{"hot", 18'800}, {"cold", 600}});
  const std::vector<query::RowChange>& rows = result.events.at(0).rows;
  CHECK(rows.at(0).relative() == 1);
  CHECK(rows.at(0).significant);
  CHECK(rows.at(1).relative() == 0);
  CHECK_FALSE(rows.at(1).significant);
  CHECK(mentions(result.warnings, "only sampling error"));
}

TEST_CASE("functions match across rebuilds and renamed files") {
  const query::Comparison result =
      compare_windows({{"work.isra.0", 100, 1000, "cycles", "blue"},
                       {"?blue+0x10", 50, 1000, "cycles", "blue"},
                       {"main", 9, 1000, "cycles", "old-tool", "cc33"},
                       {"grind", 90, 1000, "cycles", "old-tool", "cc33"}},
                      {{"work.constprop.1", 100, 1000, "cycles", "green", "bb22"},
                       {"?green+0x30", 50, 1000, "cycles", "green", "bb22"},
                       {"main", 9, 1000, "cycles", "stranger", "dd44"},
                       {"mill", 90, 1000, "cycles", "stranger", "dd44"}});
  std::map<std::string, std::pair<int, int>> rows;
  for (const query::RowChange& row : result.events.at(0).rows) {
    rows[joined(row.labels)] = {row.base_amount.samples, row.amount.samples};
  }
  CHECK(rows["green work"] == std::pair(100, 100));
  CHECK(rows["green [unnamed code]"] == std::pair(50, 50));
  CHECK(rows["old-tool main"] == std::pair(9, 0));
  CHECK(rows["stranger main"] == std::pair(0, 9));
  CHECK(query::stable_name("f(int) [clone .cold]") == "f(int)");
  CHECK(query::stable_name("core::fmt::write::h0123456789abcdef") == "core::fmt::write");
  CHECK(query::stable_name("net/http.partition") == "net/http.partition");
}

TEST_CASE("an event that one side lacks is left out, never compared with zero") {
  const query::Comparison result = compare_windows({{"f", 99}}, {{"f", 99}, {"f", 99, 1000, "loads"}});
  CHECK(result.events.size() == 1);
  CHECK(mentions(result.warnings, "only the new side counted loads"));
  CHECK_THROWS_AS(compare_windows({{"f", 99}}, {{"f", 99, 1000, "loads"}}), Error);
}

}  // namespace made_up
