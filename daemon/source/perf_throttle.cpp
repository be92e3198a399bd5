// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf_throttle.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pmc::source {
namespace {

/// What is kept of the earlier samples' part in the rate, at each new one.
constexpr double kRateMemory = 7.0 / 8;
/// A thread that has no sample for so long may have ended. Any other then takes its part, to keep the total.
constexpr Nanos kLongestDebt = 200 * kMillisecond;

}  // namespace

double ThrottleBooks::rate() const {
  if (traits_.rate == Traits::Rate::clock) return 1;
  return traits_.rate == Traits::Rate::measured && recent_time_ > 0 ? recent_events_ / recent_time_ : 0;
}

void ThrottleBooks::charge(Nanos time) {
  if (!paused()) return;
  const bool over = began_ <= turned_off_ && turned_off_ <= time;
  const Nanos length = std::max<Nanos>((over ? turned_off_ : time) - charged_, 0);
  charged_ += length;
  if (over) began_ = 0;
  if (running_ == Running::other) return;
  // A CPU that runs code has ticks, and a tick ends the pause. So the rest followed a switch that went
  // unseen.
  const Nanos in_code = running_ == Running::code ? std::min(length, traits_.tick) : 0;
  const Nanos in_idle = traits_.follows_thread ? 0 : length - in_code;
  throttled_ += in_code + in_idle;
  if (in_code > 0) {
    Debt& debt = owed_to_threads_.try_emplace(running_tid_, Debt{.since = charged_}).first->second;
    debt.events += rate() * static_cast<double>(in_code);
  }
  if (traits_.rate == Traits::Rate::clock) owed_to_idle_ += static_cast<double>(in_idle);
}

void ThrottleBooks::throttle(Nanos time) {
  charge(time);
  began_ = charged_ = time;
  running_ = Running::code;
  cause_due_ = true;
}

void ThrottleBooks::unthrottle(Nanos time) {
  charge(time);
  began_ = 0;
  cause_due_ = false;
  counting_since_ = time;
}

void ThrottleBooks::switch_to(Running running, std::uint32_t tid, Nanos time) {
  charge(time);
  if (paused() && traits_.follows_thread) {
    // The next thread has its own event, and this one's is let go when it comes back.
    if (const auto debt = owed_to_threads_.find(running_tid_); debt != owed_to_threads_.end()) {
      const Nanos counted = std::clamp<Nanos>(time - began_, 0, traits_.timer_period);
      debt->second.events = std::max(debt->second.events - rate() * static_cast<double>(counted), 0.0);
    }
    began_ = 0;
  }
  running_ = running;
  running_tid_ = tid;
}

double ThrottleBooks::take_debts(const Sample& sample) {
  if (sample.context == Context::idle) return std::exchange(owed_to_idle_, 0);
  double events = 0;
  std::erase_if(owed_to_threads_, [&](const auto& entry) {
    const bool due = entry.first == sample.tid || sample.time - entry.second.since > kLongestDebt;
    if (due) events += entry.second.events;
    return due;
  });
  return events;
}

void ThrottleBooks::weigh(Sample& sample, Nanos last_switch) {
  const bool idle = sample.context == Context::idle;
  const Nanos interval = sample.time - counting_since_;
  // An interval with a switch in it, seen or not, says nothing of the rate of the code that runs now.
  if (!idle && interval > 0 && interval <= traits_.tick && last_switch <= counting_since_) {
    recent_events_ = recent_events_ * kRateMemory + static_cast<double>(sample.weight);
    recent_time_ = recent_time_ * kRateMemory + static_cast<double>(interval);
  }
  if (std::exchange(cause_due_, false)) {
    running_ = idle ? Running::idle : Running::code;
    running_tid_ = sample.tid;
  } else if (paused()) {
    unthrottle(sample.time);  // The record of that was lost.
  }
  counting_since_ = sample.time;
  sample.weight += static_cast<std::uint64_t>(std::llround(take_debts(sample)));
}

Nanos ThrottleBooks::settle(Nanos time) {
  if (!traits_.follows_thread || began_ <= turned_off_) charge(time);
  owed_to_idle_ = 0;  // It may be long, and must not show up in a later window.
  return std::exchange(throttled_, 0);
}

}  // namespace pmc::source
