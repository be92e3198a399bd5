// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/overhead/cap.h"

#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "base/os/clock.h"

namespace pmc::overhead {
namespace {

/// Every fourth of the drainer's usual rounds, and each of its long ones.
constexpr Nanos kReadEvery = 190 * kMillisecond;
/// Of the cap: what each user's files may take, however much else has been spent.
constexpr double kAssuredShare = 0.15;
/// Few samples take the daemon as long as this.
constexpr Nanos kDearSample = 25'000;
/// Of the cap.
constexpr double kMostForWaking = 0.25;
constexpr Nanos kCountCpusEvery = 2 * kSecond;
constexpr double kNewestPartOfRate = 0.125;

double ratio(Nanos part, Nanos whole) {
  return whole > 0 ? static_cast<double>(std::max<Nanos>(part, 0)) / static_cast<double>(whole) : 0;
}

}  // namespace

Cap::Cap(source::RateControl& source, const std::vector<Event>& events, std::optional<double> share)
    : cost_(source.calibrate()), stride_(source.stride()), share_(share) {
  for (const Event& event : events) events_.push_back({event});
  if (share_) governor_.emplace(*share_, stride_);
  estimated_ = !source.interrupts().handler_time;
  publish();
}

Cap::Reading Cap::read(source::RateControl& source, Nanos now) {
  const source::Interrupts interrupts = source.interrupts();
  if (now >= count_cpus_at_) {
    cpus_ = sysconf(_SC_NPROCESSORS_ONLN);
    count_cpus_at_ = now + kCountCpusEvery;
  }
  const Nanos capacity = readings_.empty() ? 0 : (now - readings_.back().time) * cpus_;
  for (std::size_t index = 0; index < events_.size(); ++index) {
    EventState& event = events_[index];
    const std::uint64_t total = interrupts.by_event.at(index);
    const auto fresh = static_cast<Nanos>(total - std::exchange(event.interrupts, total));
    const double rate = ratio(fresh, capacity) * kSecond / source::share_after(event.steps);
    event.usual_rate += (rate - event.usual_rate) * (event.usual_rate == 0 ? 1 : kNewestPartOfRate);
  }
  const auto count = static_cast<double>(std::reduce(interrupts.by_event.begin(), interrupts.by_event.end()));
  const double calibrated =
      count * cost_.each + static_cast<double>(interrupts.copied_bytes) * cost_.per_byte;
  return {.time = now,
          .samples = static_cast<std::int64_t>(count),
          .capacity = readings_.empty() ? 0 : readings_.back().capacity + capacity,
          .daemon = os::read_clock(CLOCK_PROCESS_CPUTIME_ID),
          .draining_and_counting = os::read_clock(CLOCK_THREAD_CPUTIME_ID) + counting_,
          .symbolizer = workers_.cpu_time(),
          .interrupts =
              interrupts.handler_time.value_or(0) + interrupts.program_time + static_cast<Nanos>(calibrated)};
}

/// How often a period of events ends is known only by watching.
unsigned Cap::most_steps(const EventState& event) const {
  const Event& asked = event.asked;
  const bool by_events = asked.period != 0 && asked.unit != Unit::nanoseconds;
  const auto is_slower = [&](unsigned steps) {
    const Event before = source::slowed(asked, steps - stride_);
    const Event after = source::slowed(asked, steps);
    return (after.frequency != before.frequency || after.period != before.period) &&
           (!by_events || event.usual_rate * source::share_after(steps) >= source::kLeastFrequency);
  };
  unsigned steps = 0;
  while (steps < source::kMostSteps && is_slower(steps + stride_)) steps += stride_;
  return steps;
}

void Cap::steer(source::RateControl& source, const Reading& before, const Reading& now) {
  const Nanos capacity = now.capacity - before.capacity;
  Nanos threads = now.draining_and_counting - before.draining_and_counting;
  // At a low rate most of their time goes on waking. If that seemed to follow the rate, it would never rise.
  threads -= std::clamp<Nanos>(threads - (now.samples - before.samples) * kDearSample, 0,
                               static_cast<Nanos>(kMostForWaking * *share_ * static_cast<double>(capacity)));
  const Spending spending{
      now.time - before.time, ratio(threads + now.interrupts - before.interrupts, capacity),
      ratio(now.daemon - before.daemon - threads + now.symbolizer - before.symbolizer, capacity)};
  unsigned most = 0;
  for (const EventState& event : events_) most = std::max(most, most_steps(event));
  const unsigned wanted = governor_->steer(spending, most);
  for (std::size_t index = 0; index < events_.size(); ++index) {
    EventState& event = events_[index];
    const unsigned steps = std::min(wanted, most_steps(event));
    if (steps == event.steps) continue;
    if (source.slow_down(static_cast<std::uint16_t>(index), steps)) {
      event.steps = steps;
    } else {
      governor_->stay_at(event.steps);
    }
  }
  if (wanted > 0) slowed_at_ = now.time;
  slowed_lately_ = slowed_at_ > now.time - kMinute;
  spent_ = governor_->room() <= 0;
  const double whole_span = ratio(capacity, spending.duration) * kCapSpan;
  assured_ = static_cast<Nanos>(kAssuredShare * *share_ * whole_span);
  limit_ = now.daemon + now.symbolizer + static_cast<Nanos>(governor_->room() * whole_span);
}

void Cap::tick(source::RateControl& source, Nanos now) {
  if (!readings_.empty() && now - readings_.back().time < kReadEvery) return;
  const Reading reading = read(source, now);
  if (governor_ && !readings_.empty()) steer(source, readings_.back(), reading);
  readings_.push_back(reading);
  while (readings_.size() > 2 && now - readings_[1].time >= kCapSpan) readings_.pop_front();
  publish();
}

void Cap::publish() {
  Overhead overhead{.cap = share_, .estimated = estimated_};
  if (!readings_.empty()) {
    const auto share_of = [&](Nanos Reading::*part) {
      return ratio(readings_.back().*part - readings_.front().*part,
                   readings_.back().capacity - readings_.front().capacity);
    };
    overhead.daemon = share_of(&Reading::daemon);
    overhead.symbolizer = share_of(&Reading::symbolizer);
    overhead.interrupts = share_of(&Reading::interrupts);
  }
  for (const auto& [asked, steps, interrupts, usual_rate] : events_) {
    const Event now = source::slowed(asked, steps);
    overhead.rates.push_back({now.name, now.period == 0 ? now.frequency : 0, now.period,
                              now.frequency != asked.frequency || now.period != asked.period});
  }
  const std::lock_guard lock(mutex_);
  published_ = std::move(overhead);
}

bool Cap::admits_work(Nanos lately) const {
  return lifted_ || lately <= assured_ ||
         os::read_clock(CLOCK_PROCESS_CPUTIME_ID) + workers_.cpu_time() < limit_;
}

Overhead Cap::overhead() const {
  const std::lock_guard lock(mutex_);
  return published_;
}

}  // namespace pmc::overhead
