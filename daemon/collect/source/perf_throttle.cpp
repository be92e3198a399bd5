// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_throttle.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pmc::source {
namespace {

/// What is kept of the earlier samples' part in the rate, at each new one.
constexpr double kRateMemory = 7.0 / 8;
/// A thread that has no sample for so long may have ended. Any other then takes its part, to keep the total.
constexpr Nanos kLongestWaitForSample = 200 * kMillisecond;
constexpr Nanos kLongestGapInStreak = 100 * kMillisecond;
constexpr unsigned kPersistentStreak = 4;

}  // namespace

double ThrottleTracker::rate() const {
  if (traits_.rate == Traits::Rate::clock) return 1;
  if (counted_rate_) return *counted_rate_;
  return traits_.rate == Traits::Rate::measured && recent_time_ > 0 ? recent_events_ / recent_time_ : 0;
}

bool ThrottleTracker::persistent() const {
  return streak_ >= kPersistentStreak;
}

void ThrottleTracker::add_missed(double events) {
  missed_by_thread_.try_emplace(running_tid_, Missed{.since = charged_}).first->second.events += events;
}

void ThrottleTracker::use_rate(std::optional<double> counted) {
  counted_rate_ = counted;
  // That rate is a mean over bursts and pauses. What a burst fell short of it, the pause has more.
  if (counted && burst_time_ > 0) add_missed(*counted * burst_time_ - burst_events_);
  burst_events_ = burst_time_ = 0;
}

void ThrottleTracker::charge(Nanos time) {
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
  if (in_code > 0) add_missed(rate() * static_cast<double>(in_code));
  if (traits_.rate == Traits::Rate::clock) missed_in_idle_ += static_cast<double>(in_idle);
}

void ThrottleTracker::throttle(Nanos time) {
  charge(time);
  streak_ = time - charged_ > kLongestGapInStreak ? 1 : std::min(streak_ + 1, kPersistentStreak);
  began_ = charged_ = time;
  running_ = Running::code;
  cause_due_ = true;
}

void ThrottleTracker::unthrottle(Nanos time) {
  charge(time);
  began_ = 0;
  cause_due_ = false;
  counting_since_ = time;
}

void ThrottleTracker::switch_to(Running running, std::uint32_t tid, Nanos time) {
  charge(time);
  if (paused() && traits_.follows_thread) {
    // The next thread has its own event, and this one's is let go when it comes back.
    add_missed(-rate() * static_cast<double>(std::clamp<Nanos>(time - began_, 0, traits_.timer_period)));
    began_ = 0;
  }
  running_ = running;
  running_tid_ = tid;
}

double ThrottleTracker::take_missed(const Sample& sample) {
  if (sample.context == Context::idle) return std::exchange(missed_in_idle_, 0);
  double events = 0;
  std::erase_if(missed_by_thread_, [&](const auto& entry) {
    const bool due = entry.first == sample.tid || sample.time - entry.second.since > kLongestWaitForSample;
    if (due) events += std::max(entry.second.events, 0.0);
    return due;
  });
  return events;
}

void ThrottleTracker::weigh(Sample& sample, Nanos last_switch) {
  const bool idle = sample.context == Context::idle;
  const Nanos interval = sample.time - counting_since_;
  // An interval with a switch in it, seen or not, says nothing of the rate of the code that runs now.
  if (!idle && interval > 0 && interval <= traits_.tick && last_switch <= counting_since_) {
    recent_events_ = recent_events_ * kRateMemory + static_cast<double>(sample.weight);
    recent_time_ = recent_time_ * kRateMemory + static_cast<double>(interval);
    burst_events_ += static_cast<double>(sample.weight);
    burst_time_ += static_cast<double>(interval);
  }
  if (interval > traits_.tick || last_switch > counting_since_ ||
      burst_time_ > static_cast<double>(traits_.tick)) {
    burst_events_ = burst_time_ = 0;
  }
  if (std::exchange(cause_due_, false)) {
    running_ = idle ? Running::idle : Running::code;
    running_tid_ = sample.tid;
  } else if (paused()) {
    unthrottle(sample.time);  // The record of that was lost.
  }
  counting_since_ = sample.time;
  if (const double missed = take_missed(sample); missed != 0)
    sample.weight += static_cast<std::uint64_t>(std::llround(missed));
}

Nanos ThrottleTracker::take_throttled_time(Nanos time) {
  if (!traits_.follows_thread || began_ <= turned_off_) charge(time);
  missed_in_idle_ = 0;  // It may be long, and must not show up in a later window.
  return std::exchange(throttled_, 0);
}

}  // namespace pmc::source
