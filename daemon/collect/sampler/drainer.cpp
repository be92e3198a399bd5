// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/drainer.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>

#include "base/os/clock.h"

namespace pmc::collect {
namespace {

/// Short enough for the files of a process that lives 200 ms to be opened while it does.
constexpr Nanos kRound = 50 * kMillisecond;
/// A command's rounds begin this short, so that its interpreter is found soon. Where the sampler samples
/// itself, that would give it its own stacks to walk before it has its tables.
constexpr Nanos kFirstRound = 5 * kMillisecond;
/// On a small machine, waking so often would take half of the cap, and leave nothing for samples.
constexpr Nanos kThriftyRound = 200 * kMillisecond;
constexpr std::size_t kMostThriftyRecords = 1024;
/// A record is dated a moment before it is in its ring. Rounds can come closer together than that.
constexpr Nanos kLeastHold = 10 * kMillisecond;
constexpr Nanos kShortestTurn = 10 * kMillisecond;
constexpr std::size_t kMostCongestedMarkers = 1000;
constexpr int kDrainingNiceness = -10;

/// A flood can fill a ring long before the running thread's turn is over. From Linux 6.12 on, a thread that
/// asks for shorter turns than the others takes the CPU as soon as it wakes. Older kernels ignore the
/// request.
void ask_for_short_slices() {
  constexpr Nanos kShortestSlice = 100'000;
  // The kernel's struct sched_attr, whose header cannot be included together with the C library's.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.runtime = kShortestSlice;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

Drainer::Drainer(source::Source& source, Backlog& backlog, Timing timing, overhead::Cap* cap)
    : source_(source), backlog_(backlog), timing_(std::move(timing)), cap_(cap) {
  source_.wake(poller_);
  poller_.watch(wakeup_.fd(), [this] { wakeup_.clear(); });
}

SamplerAction Drainer::action_at(SamplerAction::Kind kind, Nanos time) {
  last_action_ = std::max(time, last_action_ + 1);
  return {.kind = kind, .time = last_action_, .wall = os::wall_now() - (os::monotonic_now() - last_action_)};
}

SamplerAction Drainer::start() {
  cpu_clock_.lap();
  started_ = last_round_ = os::monotonic_now();
  source_.start();
  window_began_ = started_;
  if (timing_.turns.size() > 1) turn_ends_ = next_turn(started_);
  return action_at(SamplerAction::Kind::cut, started_);
}

Nanos Drainer::window_ends() const {
  const Nanos shortest = whole_windows_ ? timing_.window : timing_.first_window.value_or(timing_.window);
  return window_began_ + std::clamp((window_began_ - started_) / 3, shortest, timing_.window);
}

// Turns begin short and grow to their full length, so that in a run of any length each group sees
// every part of it. They are jittered, so that no group keeps step with a program's phases.
Nanos Drainer::next_turn(Nanos now) {
  constexpr Nanos kLeastCycles = 16;
  const Nanos mean = std::clamp((now - started_) / (kLeastCycles * std::ssize(timing_.turns)), kShortestTurn,
                                timing_.rotate);
  return now + std::uniform_int_distribution<Nanos>(mean * 3 / 4, mean * 5 / 4)(jitter_);
}

void Drainer::run() {
  setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), kDrainingNiceness);  // Where that is allowed.
  ask_for_short_slices();
  try {
    while (!stopping_) {
      const bool thrifty = timing_.may_linger && cap_ != nullptr && cap_->is_thrifty(false) &&
                           last_records_ < kMostThriftyRecords;
      const Nanos usual =
          timing_.starts_command ? std::clamp((last_round_ - started_) / 4, kFirstRound, kRound) : kRound;
      poller_.wait(std::min({last_round_ + (thrifty && !source_.holds_back() ? kThriftyRound : usual),
                             turn_ends_, window_ends()}));
      round(false);
    }
    for (source_.prepare_to_stop(); source_.holds_back(); round(false))
      poller_.wait(os::monotonic_now() + kFirstRound);
    round(true);
  } catch (...) {
    backlog_.push(
        {.actions = {action_at(SamplerAction::Kind::stop, os::monotonic_now())}, .complete = INT64_MAX});
    throw;
  }
}

void Drainer::round(bool last) {
  Batch batch;
  take_markers(batch);
  if (last) source_.stop();
  const Nanos now = os::monotonic_now();
  batch.records.reserve(last_records_ + last_records_ / 8);
  for (source_.drain(batch.records); source_.is_midway(); source_.drain(batch.records))
    backlog_.push_part(batch.records);
  last_records_ = batch.records.size();

  if (last) {
    cut(action_at(SamplerAction::Kind::stop, now), batch);
  } else if (now >= window_ends() || cut_wanted_) {
    // While the counting thread is stuck, more cuts would only queue up.
    if (!backlog_.congested()) cut(action_at(SamplerAction::Kind::cut, now), batch);
    window_began_ = now;
    cut_wanted_ = false;
  }
  if (!last && now >= turn_ends_) rotate(batch);
  if (!last && cap_ != nullptr) cap_->tick(*source_.rate_control(), now);
  batch.complete = last ? INT64_MAX : std::clamp(last_round_, now - 2 * kRound, now - kLeastHold);
  if (!last) batch.complete = std::min(batch.complete, source_.holds_back().value_or(INT64_MAX));
  last_round_ = now;
  backlog_.push(std::move(batch));
}

void Drainer::take_markers(Batch& batch) {
  std::unique_lock lock(markers_mutex_);
  markers::Delivery delivery = std::exchange(markers_, {});
  lock.unlock();
  congested_markers_ = backlog_.congested() ? congested_markers_ + delivery.arrivals.size() : 0;
  if (!delivery.arrivals.empty() && congested_markers_ > kMostCongestedMarkers) {
    mark({.dropped = delivery.dropped + delivery.arrivals.size()});
    return;
  }
  for (markers::Arrival& arrival : delivery.arrivals) {
    const bool cuts = arrival.marker.trusted;
    SamplerAction action = action_at(cuts ? SamplerAction::Kind::cut : SamplerAction::Kind::mark,
                                     std::min(arrival.time, os::monotonic_now()));
    action.marker = std::move(arrival.marker);
    if (cuts) {
      action.marker->time = action.wall;
      cut(std::move(action), batch);
    } else {
      batch.actions.push_back(std::move(action));
    }
  }
  if (delivery.dropped > 0) {
    batch.actions.push_back(action_at(SamplerAction::Kind::mark, 0));
    batch.actions.back().markers_dropped = delivery.dropped;
  }
}

void Drainer::cut(SamplerAction action, Batch& batch) {
  source_.report_counters(action.time - 1, batch.records);
  action.cpu_times = cpu_clock_.lap();
  window_began_ = action.time;
  batch.actions.push_back(std::move(action));
}

void Drainer::rotate(Batch& batch) {
  turn_ = (turn_ + 1) % timing_.turns.size();
  const Nanos before = os::monotonic_now();
  source_.select_group(timing_.turns[turn_]);
  const Nanos after = os::monotonic_now();
  batch.actions.push_back(action_at(SamplerAction::Kind::rotate, before + (after - before) / 2));
  batch.actions.back().group = timing_.turns[turn_];
  turn_ends_ = next_turn(after);
}

void Drainer::stop() {
  stopping_ = true;
  wakeup_.notify();
}

void Drainer::cut_soon() {
  cut_wanted_ = true;
  wakeup_.notify();
}

void Drainer::mark(markers::Delivery delivery) {
  const std::lock_guard lock(markers_mutex_);
  markers_.dropped += delivery.dropped;
  if (delivery.arrivals.empty()) return;
  std::move(delivery.arrivals.begin(), delivery.arrivals.end(), std::back_inserter(markers_.arrivals));
  wakeup_.notify();
}

}  // namespace pmc::collect
