// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/overhead/governor.h"

#include <functional>
#include <numeric>
#include <random>

#include "collect/source/rate_control.h"
#include "unit/catch.h"

namespace pmc::overhead {
namespace {

constexpr double kCap = 0.01;
constexpr Nanos kStretch = 250 * kMillisecond;
constexpr unsigned kFloor = 20;

/// A machine on which sampling at the full rate, and all else, take such shares at each time.
struct Simulation {
  using Share = std::function<double(Nanos)>;

  Simulation(Nanos duration, const Share& at_full_rate, const Share& other, unsigned stride = 1) {
    Governor governor(kCap, stride);
    for (unsigned now = 0; static_cast<Nanos>(spent.size()) * kStretch < duration;) {
      const Nanos time = static_cast<Nanos>(spent.size()) * kStretch;
      const Spending spending{kStretch, at_full_rate(time) * source::share_after(now), other(time)};
      spent.push_back(spending.sampling + spending.other);
      steps.push_back(now = governor.steer(spending, kFloor));
    }
  }
  [[nodiscard]] double mean_from(Nanos time) const {
    const auto first = spent.begin() + time / kStretch;
    return std::reduce(first, first + kCapSpan / kStretch) * kStretch / kCapSpan;
  }
  [[nodiscard]] double worst() const {
    double most = 0;
    for (Nanos time = kStartUp; time + kCapSpan <= static_cast<Nanos>(spent.size()) * kStretch;
         time += kStretch)
      most = std::max(most, mean_from(time));
    return most;
  }
  [[nodiscard]] unsigned steps_at(Nanos time) const { return steps.at(time / kStretch); }

  std::vector<double> spent;
  std::vector<unsigned> steps;
};

Simulation::Share always(double share) {
  return [share](Nanos /*time*/) { return share; };
}

}  // namespace

TEST_CASE("the cap holds over every 15 s, with noise, changing loads and the store's bursts") {
  const unsigned stride = GENERATE(1U, source::kThreadStride);
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const auto between = [&](double low, double high) {
      return std::uniform_real_distribution(low, high)(random);
    };
    const double heaviest = between(0.005, 0.3);
    double load = 1;
    const auto at_full_rate = [&](Nanos /*time*/) {
      if (between(0, 1) < 0.02) load = between(0.2, 1);
      return heaviest * load * between(0.7, 1.3);
    };
    const auto other = [&](Nanos time) {
      return time < kSecond ? 0.3 : time % (10 * kSecond) == 0 ? between(0, 0.06) : between(0, 0.002);
    };
    CAPTURE(seed);
    CHECK(Simulation(3 * kMinute, at_full_rate, other, stride).worst() <= kCap);
  }
}

TEST_CASE("the rate is lowered no further than need be") {
  CHECK(Simulation(kMinute, always(0.004), always(0.001)).steps == std::vector(kMinute / kStretch, 0U));
  for (const double at_full_rate : {0.02, 0.05, 0.2})
    CHECK(Simulation(kMinute, always(at_full_rate), always(0.001)).mean_from(40 * kSecond) >= kCap / 2);
}

TEST_CASE("a run of two seconds has the rate that was asked for, whatever that costs") {
  const Simulation flood(5 * kSecond, always(0.3), always(0.3));
  CHECK((flood.steps_at(2 * kSecond) == 0 && flood.steps_at(4 * kSecond) >= 10));
}

TEST_CASE("the rate comes back when the load or a burst has passed") {
  const auto load = [](Nanos time) { return time < 20 * kSecond ? 0.2 : 0.004; };
  const Simulation calming(kMinute, load, always(0));
  CHECK(calming.steps_at(19 * kSecond) >= 9);
  CHECK(calming.steps_at(35 * kSecond) == 0);

  const Simulation burst(kMinute, always(0.004), [](Nanos time) { return time == 20 * kSecond ? 0.5 : 0; });
  CHECK(burst.steps_at(20 * kSecond - kStretch) == 0);
  CHECK(burst.steps_at(21 * kSecond) == kFloor);
  CHECK(burst.steps_at(34 * kSecond) == kFloor);
  CHECK(burst.steps_at(50 * kSecond) == 0);
}

TEST_CASE("two steps halve a rate, which never falls below 19 Hz") {
  using source::slowed;
  CHECK(slowed({.frequency = 1000}, 0).frequency == 1000);
  CHECK(slowed({.frequency = 1000}, 2).frequency == 499);
  CHECK(slowed({.frequency = 100'000}, source::kMostSteps).frequency == 19);
  CHECK(slowed({.frequency = 5}, 4).frequency == 5);
  CHECK(slowed({.period = 3000}, 4).period == 12'000);
  CHECK(slowed({.unit = Unit::nanoseconds, .period = kMillisecond}, 20).period == kSecond / 19);
  CHECK(slowed({.unit = Unit::nanoseconds, .period = kSecond}, 20).period == kSecond);
}

}  // namespace pmc::overhead
