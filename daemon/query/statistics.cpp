// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace pmc::query {
namespace {

double squared(double value) {
  return value * value;
}

double effective_samples(const Amount& part, const Amount& whole, double share) {
  const double total_squared = squared(static_cast<double>(whole.total));
  const double rest = std::max(0.0, whole.squares - part.squares);
  const double variance = (squared(1 - share) * part.squares + squared(share) * rest) / total_squared;
  return variance > 0 && share > 0 && share < 1 ? share * (1 - share) / variance
                                                : total_squared / whole.squares;
}

double rate_of(const Observed& side) {
  return static_cast<double>(side.amount.total) / side.exposure.length;
}

/// Rates over several hosts are sums, and so larger than the mean over their windows.
double scale_of(const Observed& side) {
  return side.amount.total == 0 ? 1 : side.value / rate_of(side);
}

/// A side's variance if it had `rate`, and its samples came at random. A side without samples
/// has the other's weights.
double sampling_variance(const Observed& side, const Observed& other, double rate) {
  const Amount& weights = side.amount.total > 0 ? side.amount : other.amount;
  const double weight = weights.squares / static_cast<double>(weights.total);
  return std::max(rate, side.value) * weight * scale_of(side) / side.exposure.length;
}

/// The variance of a side's rate, from the scatter of its stretches about that rate.
double stretch_variance(const Observed& side) {
  const double rate = rate_of(side);
  const double scatter = side.series.total_squares - 2 * rate * side.series.total_by_length +
                         squared(rate) * side.exposure.length_squares;
  const auto stretches = static_cast<double>(side.exposure.stretches);
  return std::max(0.0, scatter) * stretches / (stretches - 1) *
         squared(scale_of(side) / side.exposure.length);
}

double relative_variance(const Observed& side) {
  return stretch_variance(side) / squared(side.value);
}

/// Work that has become ten times as much also varies ten times as much, so sides that are far apart are
/// compared by their ratio.
bool are_far_apart(const Observed& base, const Observed& now) {
  const auto [low, high] = std::minmax(base.value, now.value);
  return low > 0 && high > 2 * low;
}
/// That does not hold for a side that consists of a few bursts, whose relative variance is as large as this.
constexpr double kMostVarianceForRatios = 1.0 / 9;

}  // namespace

double normal_tail(double z) {
  return std::erfc(std::abs(z) / std::numbers::sqrt2);
}

double chance_by_windows(const Observed& base, const Observed& now) {
  const bool base_tells = base.exposure.stretches >= kFewestWindows;
  const bool now_tells = now.exposure.stretches >= kFewestWindows;
  if (!base_tells && !now_tells) return 0;
  const auto freedom_of = [](const Observed& side) {
    return static_cast<double>(side.exposure.stretches - 1);
  };
  const auto is_steady = [](const Observed& side, bool tells) {
    return !tells || relative_variance(side) < kMostVarianceForRatios;
  };
  const bool by_ratio = are_far_apart(base, now) && is_steady(base, base_tells) && is_steady(now, now_tells);
  const auto variance_of = by_ratio ? relative_variance : stretch_variance;
  double variance = 0;
  double freedom = 0;
  if (base_tells && now_tells) {
    const double first = variance_of(base);
    const double second = variance_of(now);
    variance = first + second;
    freedom = squared(variance) / (squared(first) / freedom_of(base) + squared(second) / freedom_of(now));
  } else {
    // The short side is taken to vary, second for second, as the long one does.
    const Observed& known = base_tells ? base : now;
    const Observed& other = base_tells ? now : base;
    variance = variance_of(known) * (1 + known.exposure.length / other.exposure.length);
    freedom = freedom_of(known);
  }
  const double distance = by_ratio ? std::log(now.value / base.value) : now.value - base.value;
  return variance > 0 ? student_tail(distance / std::sqrt(variance), freedom) : 0;
}

Share share_of(const Amount& part, const Amount& whole) {
  if (whole.total == 0) return {0, 0, 1};
  const double share = static_cast<double>(part.total) / static_cast<double>(whole.total);
  if (whole.squares <= 0) return {share, share, share};  // All of it was counted, and none sampled.
  const double samples = effective_samples(part, whole, share);
  const double pull = squared(kNormal95) / samples;
  const double centre = (share + pull / 2) / (1 + pull);
  const double reach = std::sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull);
  return {share, std::clamp(centre - reach, 0.0, share), std::max(share, std::min(centre + reach, 1.0))};
}

double student_tail(double t, double freedom) {
  // Beyond this many degrees the series is long, and its sum is nearly the normal tail. Rounding
  // the degrees down errs on the side of caution.
  constexpr double kMostFreedom = 400;
  const int degrees = static_cast<int>(std::clamp(freedom + 1e-9, 1.0, kMostFreedom));
  const double angle = std::atan(std::abs(t) / std::sqrt(degrees));
  const bool odd = degrees % 2 == 1;
  const double cosine = std::cos(angle);
  double term = odd ? cosine : 1;
  double sum = 0;
  for (int power = odd ? 1 : 0; power <= degrees - 2; power += 2) {
    sum += term;
    term *= squared(cosine) * (power + 1) / (power + 2);
  }
  const double within = odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
  return std::max(0.0, 1 - within);
}

double sampling_error(const Observed& side) {
  return side.amount.total == 0 ? 0 : std::sqrt(sampling_variance(side, side, side.value));
}

double chance_by_sampling(const Observed& base, const Observed& now) {
  if (base.exposure.length <= 0 || now.exposure.length <= 0 || base.value == now.value) return 1;
  const double pooled = (base.value * base.exposure.length + now.value * now.exposure.length) /
                        (base.exposure.length + now.exposure.length);
  const double variance = sampling_variance(base, now, pooled) + sampling_variance(now, base, pooled);
  return normal_tail((now.value - base.value) / std::sqrt(variance));
}

// Runs are few, so both sides' go into one estimate of their spread, as a part of their mean: a command
// that takes twice as long varies twice as much.
double chance_by_runs(const Observed& base, const Observed& now) {
  double scatter = 0;
  double freedom = 0;
  for (const Observed* side : {&base, &now}) {
    if (side->exposure.stretches < kFewestRuns || side->value <= 0) continue;
    const double runs = side->exposure.length;
    scatter += stretch_variance(*side) * runs / squared(side->value) * (runs - 1);
    freedom += runs - 1;
  }
  if (scatter <= 0) return 0;
  const double variance = scatter / freedom * (1 / base.exposure.length + 1 / now.exposure.length);
  const bool by_ratio = are_far_apart(base, now) && variance < kMostVarianceForRatios;
  const double distance =
      by_ratio ? std::log(now.value / base.value) : 2 * (now.value - base.value) / (now.value + base.value);
  return student_tail(distance / std::sqrt(variance), freedom);
}

// Two one-sided tests, at 5% each.
bool is_surely_negligible(const Observed& base, const Observed& now, std::size_t fewest_stretches) {
  if (base.value <= 0 || now.value <= 0) return base.value == now.value;
  const double room = std::log(kNegligibleFactor) - std::abs(std::log(now.value / base.value));
  double by_sampling = 0;
  double by_stretches = 0;
  double freedom = 0;
  for (const Observed* side : {&base, &now}) {
    by_sampling += squared(sampling_error(*side) / side->value);
    if (side->exposure.stretches < fewest_stretches) continue;
    by_stretches += relative_variance(*side);
    freedom += static_cast<double>(side->exposure.stretches - 1);
  }
  return room > 0 && normal_tail(room / std::sqrt(by_sampling)) <= 2 * kFalseAlarms &&
         (by_stretches <= 0 || student_tail(room / std::sqrt(by_stretches), freedom) <= 2 * kFalseAlarms);
}

Observed prolonged(Observed side, std::size_t times) {
  const auto factor = static_cast<double>(times);
  side.amount = {side.amount.samples * times, side.amount.total * times, side.amount.squares * factor};
  side.series = {side.series.total_squares * factor, side.series.total_by_length * factor};
  side.exposure = {side.exposure.stretches * times, side.exposure.length * factor,
                   side.exposure.length_squares * factor};
  side.evidence *= factor;
  return side;
}

std::vector<bool> significant_among(std::span<const double> chances, double false_alarms) {
  std::vector<std::size_t> order(chances.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return chances[index]; });
  std::vector<bool> marks(chances.size());
  std::size_t left = chances.size();
  for (const std::size_t index : order) {
    if (chances[index] * static_cast<double>(left--) > false_alarms) break;
    marks[index] = true;
  }
  return marks;
}

}  // namespace pmc::query
