// SPDX-License-Identifier: GPL-2.0-or-later
// The search for steps, on simulated series.
#include "query/changes/steps.h"

#include <cmath>
#include <functional>
#include <numbers>
#include <random>

#include "unit/catch.h"

namespace pmc::query {
namespace {

constexpr int kWindowsInHour = 360;
constexpr int kWindowsInDay = 24 * kWindowsInHour;

/// Rates of about 1, with a seed of their own.
class Simulation {
 public:
  using Rates = std::vector<double>;

  /// The logarithm has that standard deviation, and that correlation between neighbours.
  Rates noise(int windows, double deviation, double correlation = 0) {
    Rates rates;
    for (double level = normal_(random_); std::ssize(rates) < windows;) {
      level = correlation * level + std::sqrt(1 - correlation * correlation) * normal_(random_);
      rates.push_back(std::exp(deviation * level));
    }
    return rates;
  }

  int any_below(int limit) { return static_cast<int>(random_() % limit); }

  /// A rate of 1 gives 200 samples in a window of 10 s.
  Steps steps_in(const Rates& rates) {
    std::vector<Point> points;
    for (const double rate : rates)
      points.push_back({rate > 0 ? std::poisson_distribution(200 * rate)(random_) / 10.0 : 0, 10, 10});
    return find_steps(points, {.sample_weight = 1, .least_size = 0.02, .false_alarms = 0.02});
  }

 private:
  std::mt19937 random_{1};
  std::normal_distribution<double> normal_;
};

Simulation::Rates doubled(Simulation::Rates rates, std::size_t from, std::size_t to = SIZE_MAX) {
  for (std::size_t window = from; window < std::min(to, rates.size()); ++window) rates[window] *= 2;
  return rates;
}

bool are_near(const Steps& found, const std::vector<int>& planted) {
  return std::ranges::equal(found.steps, planted, [](const Step& step, int at) {
    return std::abs(static_cast<int>(step.at) - at) <= 2;
  });
}

}  // namespace

TEST_CASE("95 stationary series in 100 have no step") {
  const auto [windows, deviation, correlation] = GENERATE(table<int, double, double>(
      {{12, 0.1, 0}, {60, 0, 0}, {60, 0.3, 0}, {360, 0.5, 0}, {360, 0.15, 0.8}, {720, 0.3, 0.9}}));
  Simulation simulation;
  int alarms = 0;
  for (int round = 0; round < 100; ++round)
    alarms += simulation.steps_in(simulation.noise(windows, deviation, correlation)).steps.empty() ? 0 : 1;
  CAPTURE(windows, deviation, correlation);
  CHECK(alarms <= 5);
}

TEST_CASE("a doubling is found within two windows, and alone") {
  const auto [windows, deviation, correlation] =
      GENERATE(table<int, double, double>({{12, 0, 0}, {60, 0.1, 0}, {360, 0.2, 0}, {360, 0.1, 0.8}}));
  Simulation simulation;
  int found = 0;
  for (int round = 0; round < 100; ++round) {
    const int at = windows / 4 + simulation.any_below(windows / 2);
    found +=
        are_near(simulation.steps_in(doubled(simulation.noise(windows, deviation, correlation), at)), {at})
            ? 1
            : 0;
  }
  CAPTURE(windows, deviation, correlation);
  CHECK(found >= 95);
}

TEST_CASE("an episode, a step that has just come, and stairs") {
  Simulation simulation;
  const Simulation::Rates calm = simulation.noise(720, 0.05);
  CHECK(are_near(simulation.steps_in(doubled(calm, 300, 312)), {300, 312}));
  CHECK(are_near(simulation.steps_in(doubled(calm, 716)), {716}));
  const Steps stairs = simulation.steps_in(doubled(doubled(doubled(calm, 150), 300), 600));
  REQUIRE(are_near(stairs, {150, 300, 600}));
  CHECK(stairs.steps[1].before == Approx(40).epsilon(0.03));
  CHECK(stairs.steps[1].after == Approx(80).epsilon(0.03));
}

TEST_CASE("an hourly job is no step, and hides none") {
  const auto [job_windows, base] = GENERATE(table<int, double>({{1, 0}, {30, 1}, {90, 0}, {180, 1}}));
  Simulation simulation;
  Simulation::Rates day = simulation.noise(kWindowsInDay, 0.05);
  for (double& rate : day) rate *= base;
  const auto with_jobs = [length = job_windows](Simulation::Rates rates) {
    for (int window = 0; window < kWindowsInDay; ++window)
      rates[window] += (window + 100) % kWindowsInHour < length ? 10 : 0;
    return rates;
  };
  CAPTURE(job_windows, base);
  CHECK(simulation.steps_in(with_jobs(day)).steps.empty());
  constexpr int kAt = 13 * kWindowsInHour + 200;
  if (base > 0 && job_windows < kWindowsInHour / 2)
    CHECK(are_near(simulation.steps_in(with_jobs(doubled(day, kAt))), {kAt}));
}

TEST_CASE("the day's wave and a slow drift are no steps, and hide none") {
  const bool is_wave = GENERATE(true, false);
  Simulation simulation;
  Simulation::Rates day = simulation.noise(kWindowsInDay, 0.1);
  for (int window = 0; window < kWindowsInDay; ++window) {
    const double part = static_cast<double>(window) / kWindowsInDay;
    day[window] *= is_wave ? 1 + 0.4 * std::sin(2 * std::numbers::pi * part) : 1 + part;
  }
  CHECK(simulation.steps_in(day).steps.empty());
  const Steps found = simulation.steps_in(doubled(day, 5000));
  REQUIRE(are_near(found, {5000}));
  CHECK(found.steps[0].after / found.steps[0].before == Approx(2).epsilon(0.15));
}

}  // namespace pmc::query
