// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/overhead/governor.h"

#include <algorithm>
#include <cmath>

#include "collect/source/rate_control.h"

namespace pmc::overhead {
namespace {

/// What a sample costs at first says little, since all stacks are new. And a short run needs its samples.
constexpr Nanos kFullRateFor = 3 * kSecond;
constexpr double kAim = 0.7;
constexpr double kFull = 0.9;
constexpr Nanos kSmoothing = 2 * kSecond;
/// A single stretch is noisy, so it counts alone only for this much of itself.
constexpr double kTrustInOneStretch = 0.5;
constexpr Nanos kRiseEvery = 500 * kMillisecond;
/// A higher rate must fit with this to spare, or it would soon be given up again.
constexpr double kHysteresis = 1.1;

}  // namespace

double Governor::mean(double Stretch::*share) const {
  double sum = 0;
  for (const Stretch& stretch : recent_) sum += stretch.*share * static_cast<double>(stretch.duration);
  return sum / kCapSpan;
}

double Governor::room() const {
  return elapsed_ < kStartUp ? 1 : kFull * cap_ - mean(&Stretch::all);
}

unsigned Governor::steer(const Spending& spending, unsigned most_steps) {
  elapsed_ += spending.duration;
  if (elapsed_ - spending.duration >= kStartUp) {
    recent_.push_back({spending.duration, spending.sampling + spending.other,
                       std::max(spending.sampling - allowance_, 0.0) + spending.other});
    for (recent_duration_ += spending.duration; recent_duration_ - recent_.front().duration >= kCapSpan;
         recent_.pop_front())
      recent_duration_ -= recent_.front().duration;
  }
  allowance_ = std::max(kAim * cap_ - mean(&Stretch::unplanned), 0.0);

  const double latest = spending.sampling / source::share_after(steps_);
  const auto memory = static_cast<double>(std::min(elapsed_, kSmoothing));
  usual_ += (latest - usual_) * std::min(static_cast<double>(spending.duration) / memory, 1.0);
  const double at_full_rate = std::max(usual_, kTrustInOneStretch * latest);
  const auto fits = [&](unsigned steps, double spare) {
    return spare * at_full_rate * source::share_after(steps) <= allowance_;
  };

  if (elapsed_ < kFullRateFor) return steps_;
  unsigned steps = std::min(steps_, most_steps);
  while (steps + stride_ <= most_steps && !fits(steps, 1)) steps += stride_;
  if (steps == steps_ && steps > 0 && elapsed_ - changed_at_ >= kRiseEvery &&
      fits(steps - stride_, kHysteresis))
    steps -= stride_;
  if (steps != steps_) changed_at_ = elapsed_;
  return steps_ = steps;
}

}  // namespace pmc::overhead
