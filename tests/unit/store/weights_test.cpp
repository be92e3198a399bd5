// SPDX-License-Identifier: GPL-2.0-or-later
// What becomes of weights that differ: by the kernel module's jitter, and by a change of the sampling rate.
#include <cmath>

#include "query/compare/comparison.h"
#include "store/memory_scan.h"
#include "store/scan.h"
#include "unit/catch.h"
#include "unit/store/random_windows.h"

namespace made_up {
namespace {

constexpr std::uint64_t kUsualWeight = 3'000'000;
/// The periods of cpu-clock at 997 Hz and at 19 Hz.
constexpr std::uint64_t kLight = 1'003'009;
constexpr std::uint64_t kHeavy = 52'631'578;

std::uint64_t jittered(Dice& dice, std::uint64_t period) {
  return period / 2 + dice.below(period);
}

/// Single samples, each at an address of its own. Those in "heavy" functions weigh 10% more.
std::vector<Samples> jittered_samples(Dice& dice, std::uint64_t count) {
  std::vector<Samples> all;
  for (std::uint64_t offset = 0; offset < count; ++offset) {
    const bool heavy = dice.below(2) == 0;
    all.push_back({.function = dice.name(heavy ? "heavy" : "f", 60),
                   .weight = jittered(dice, kUsualWeight) + (heavy ? kUsualWeight / 10 : 0),
                   .module = dice.name("lib", 3),
                   .offset = offset,
                   .process = dice.name("process", 2),
                   .pid = static_cast<std::uint32_t>(100 + dice.below(3))});
  }
  return all;
}

query::Profile profile_by_instruction(const std::string& dir) {
  return profile_of({.dirs = {dir}}, {.by = {"address"}, .bucket = 1});
}

std::string address_of(const Samples& samples) {
  return fmt::format("{} {}+{:#x}", samples.module, samples.function, samples.offset);
}

double distance(std::uint64_t a, std::uint64_t b) {
  return static_cast<double>(std::max(a, b) - std::min(a, b));
}

/// Functions f0 to f9 are equally busy, but for f0's `rise`. Each `period` is used for half of the window.
Window window_at_rates(std::mt19937_64& random, WallTime from, std::array<std::uint64_t, 2> periods,
                       double rise) {
  constexpr double kBusyCpusEach = 1.6;
  std::vector<Samples> all;
  for (const std::uint64_t period : periods) {
    for (int function = 0; function < 10; ++function) {
      const double mean =
          kBusyCpusEach * (function == 0 ? rise : 1) * kWindow / 2 / static_cast<double>(period);
      all.push_back(
          {"f" + std::to_string(function), std::poisson_distribution<std::uint64_t>(mean)(random), period});
    }
  }
  return window_of(from, all);
}

}  // namespace

TEST_CASE(
    "rounded weights keep each thread's total in each module, and move a row by far less than its margin") {
  Dice dice(GENERATE(range(0, 6)));
  std::vector<Samples> all = jittered_samples(dice, 2000);
  // These are from a time with a much higher rate, or have equal weights, and so must not move at all.
  for (std::uint64_t offset = 0; offset < 40; ++offset) {
    all.push_back(
        {.function = "light", .weight = jittered(dice, 60'000), .module = "lib0", .offset = offset});
    all.push_back(
        {.function = "equal", .count = 1 + offset, .weight = 2'999'999, .module = "same", .offset = offset});
  }
  Sums by_thread;
  Sums by_module;
  for (const Samples& s : all) {
    by_thread[fmt::format("{} {} {}", s.process, s.pid, s.module)] += s.count * s.weight;
    by_module[s.module] += s.count * s.weight;
  }
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, all)});
  CHECK(totals_of(profile_by(dir.path(), {"process", "pid", "module"})) == by_thread);
  CHECK(totals_of(profile_by(dir.path(), {"module"})) == by_module);

  const Sums stored = totals_of(profile_by_instruction(dir.path()));
  Sums by_function;
  double worst = 0;
  double squares = 0;
  for (const Samples& s : all) {
    const std::uint64_t total = stored.at(address_of(s));
    by_function[s.module + " " + s.function] += total;
    const double error = distance(total, s.count * s.weight);
    if (s.function == "light" || s.function == "equal") REQUIRE(error == 0);
    worst = std::max(worst, error);
    squares += error * error;
  }
  CHECK(totals_of(profile_by(dir.path(), {"function"})) == by_function);
  // The usual weight is the median, which the heavy functions raise by 5%. Rounding at random to a step
  // has a mean square of a sixth of the step's square.
  const double step = 1.1 * kUsualWeight / 2;
  CHECK(worst < step);
  CHECK(std::sqrt(squares / static_cast<double>(all.size())) < step / std::sqrt(6));
  CHECK(std::ranges::count(stored, true, [](const auto& row) { return row.second == 0; }) == 0);
}

TEST_CASE("rounded weights have no bias, even where they depend on the code") {
  Dice dice(1);
  std::vector<Window> windows;
  double heavy = 0;
  double count = 0;
  for (int index = 0; index < 12; ++index) {
    std::vector<Samples> all = jittered_samples(dice, 1500);
    // A thread's first row is the one that a fixed start of the rounding would cheat.
    for (std::uint32_t pid = 1000; pid < 1100; ++pid) {
      for (const char* function : {"first", "second"})
        all.push_back({.function = function, .weight = jittered(dice, kUsualWeight), .pid = pid});
    }
    for (const Samples& s : all) {
      if (!s.function.starts_with("heavy") && s.function != "first") continue;
      heavy += static_cast<double>(s.weight);
      ++count;
    }
    windows.push_back(window_of(kMidnight + index * kWindow, all));
  }
  const TempDir dir;
  record(dir.path(), windows);
  double stored = 0;
  for (const auto& [name, total] : totals_of(profile_by(dir.path(), {"function"}))) {
    if (name.find(" heavy") != std::string::npos || name == "app first") stored += static_cast<double>(total);
  }
  // A row's error has a deviation of at most half a step. Five of their sum's are exceeded once in a million.
  CHECK(stored == Approx(heavy).margin(5 * std::sqrt(count) * kUsualWeight / 4));
  CHECK(stored != heavy);
}

TEST_CASE("the same samples are rounded alike in any order and in any store, as a replay needs") {
  Dice dice(2);
  std::vector<Samples> all = jittered_samples(dice, 3000);
  const TempDir live;
  record(live.path(), {window_of(kMidnight, all)});
  std::ranges::reverse(all);
  const TempDir replayed;
  record(replayed.path(), {window_of(kMidnight - kHour, {{.module = "other", .process = "other"}})});
  record(replayed.path(), {window_of(kMidnight, all)});
  Sums totals = totals_of(profile_by_instruction(replayed.path()));
  REQUIRE(totals.erase("other main+0x0") == 1);
  CHECK(totals == totals_of(profile_by_instruction(live.path())));

  const auto stream = std::make_shared<store::MemoryScan>();
  stream->add(run_at(kMidnight), window_of(kMidnight, all));
  query::History history({}, kMidnight + kDay, stream);
  CHECK(totals == totals_of(query::make_profile(history, {.by = {"address"}, .bucket = 1})));
}

TEST_CASE("fixed periods are not rounded, though the rate changes and each row mixes them in its own way") {
  Dice dice(3);
  std::vector<Samples> all;
  Sums by_function;
  for (int function = 0; function < 800; ++function) {
    for (const std::uint64_t period : {kLight, 2 * kLight + 1, kHeavy}) {
      all.push_back({"f" + std::to_string(function), 1 + dice.below(40), period});
      by_function["app " + all.back().function] += all.back().count * period;
    }
  }
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, all)});
  CHECK(totals_of(profile_by(dir.path(), {"function"})) == by_function);
}

TEST_CASE("threads keep their totals in a window that is not rounded, whether its weights jitter or change") {
  const bool jitter = GENERATE(false, true);
  Dice dice(4);
  std::vector<Samples> all = jittered_samples(dice, 400);
  Sums by_thread;
  for (Samples& s : all) {
    s.function = dice.name("f", 4);
    if (!jitter) s.weight = dice.below(2) == 0 ? kLight : kLight * 4 / 3;
    by_thread[fmt::format("{} {} {}", s.process, s.pid, s.module)] += s.weight;
  }
  const TempDir dir;
  record(dir.path(), {window_of(kMidnight, all)});
  CHECK(totals_of(profile_by(dir.path(), {"process", "pid", "module"})) == by_thread);
}

TEST_CASE("instructions that were sampled at different rates keep their own totals and margins") {
  const TempDir dir;
  const std::vector<Samples> all{{.count = 900, .weight = kLight, .offset = 1},
                                 {.count = 1, .weight = kLight, .offset = 2},
                                 {.count = 1, .weight = kHeavy, .offset = 3},
                                 {.count = 20, .weight = kHeavy, .offset = 4},
                                 {.function = "mostly heavy", .count = 1, .weight = kLight, .offset = 1},
                                 {.function = "mostly heavy", .count = 3, .weight = kLight, .offset = 2},
                                 {.function = "mostly heavy", .count = 9, .weight = kHeavy, .offset = 3}};
  record(dir.path(), {window_of(kMidnight, all)});
  const query::Profile profile = profile_by_instruction(dir.path());
  REQUIRE(profile.rows.size() == all.size());
  for (const query::Row& row : profile.rows) {
    const Samples& s = *std::ranges::find(all, joined(row.labels), address_of);
    CAPTURE(s.function, s.offset);
    const Amount& stored = row.figures[0].amount;
    const auto count = static_cast<double>(s.count);
    CHECK(distance(stored.total, s.count * s.weight) <=
          0.75 * std::sqrt(count) * static_cast<double>(s.weight));
    // A group's squares are stored in eighths of a doubling, so they are off by at most 4.4%.
    CHECK(stored.squares == Approx(std::pow(static_cast<double>(stored.total), 2) / count).epsilon(0.05));
  }
}

TEST_CASE("margins hold where the rate changes within and between windows, also after a roll-up") {
  constexpr int kMinutes = 40;
  std::mt19937_64 random(7);  // NOLINT(cert-msc*)
  const TempDir dir;
  store::Writer writer(dir.path(), {}, kMidnight);
  writer.begin_run(run_at(kMidnight));
  for (int index = 0; index < 6 * kMinutes; ++index) {
    const std::array periods{index % 3 == 0 ? kHeavy : kLight, index % 2 == 0 ? kHeavy : kLight};
    REQUIRE(writer.append(window_at_rates(random, kMidnight + index * kWindow, periods, 1)));
  }
  if (GENERATE(false, true)) maintain(writer, kMidnight + 3 * kDay);
  int misses = 0;
  for (int minute = 0; minute < kMinutes; ++minute) {
    const WallTime from = kMidnight + minute * kMinute;
    const query::Profile profile =
        profile_of({{dir.path()}, at(from), at(from + kMinute)}, {.by = {"function"}});
    for (const query::Row& row : profile.rows) {
      const query::Share share = query::share_of(row.figures[0].amount, profile.overview.events[0].amount);
      misses += share.low <= 0.1 && 0.1 <= share.high ? 0 : 1;
    }
  }
  // 5% of 400 intervals, give or take four deviations. Margins by the number of samples would miss 230 times.
  CHECK(misses == Approx(20).margin(17.5));
}

TEST_CASE("diff takes no change of the sampling rate for a change of the work") {
  const double rise = GENERATE(1.0, 1.5);
  std::mt19937_64 random(8);  // NOLINT(cert-msc*)
  std::vector<Window> windows;
  for (int index = 0; index < 12; ++index) {
    const std::array periods{index < 8 ? kLight : kHeavy, index < 5 ? kLight : kHeavy};
    windows.push_back(window_at_rates(random, kMidnight + index * kWindow, periods, index < 6 ? 1 : rise));
  }
  const TempDir dir;
  record(dir.path(), windows);
  query::History before({{dir.path()}, at(kMidnight), at(kMidnight + kMinute)}, kMidnight);
  query::History after({{dir.path()}, at(kMidnight + kMinute), at(kMidnight + 2 * kMinute)}, kMidnight);
  const query::Comparison comparison = query::compare(before, after, {.by = {"function"}});
  REQUIRE(comparison.events.at(0).rows.size() == 10);
  for (const query::RowChange& row : comparison.events[0].rows) {
    const double factor = joined(row.labels) == "app f0" ? rise : 1;
    CAPTURE(joined(row.labels));
    CHECK(row.significant == (factor != 1));
    // The later side is worth about 2,000 samples of each function, so 12% is five deviations.
    CHECK(row.value / row.base_value == Approx(factor).epsilon(0.12));
  }
}

}  // namespace made_up
