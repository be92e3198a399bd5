// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/wait_sampler.h"

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "collect/source/rate_control.h"
#include "collect/waits/carried_waits.h"
#include "collect/waits/switch_cost.h"
#include "collect/waits/wait_sample.h"

namespace pmc::waits {
namespace {

/// A window waits so long at most for the stacks of threads that are asleep, and the end of sampling so long.
constexpr Nanos kLongestSweep = 500 * kMillisecond;
constexpr Nanos kLongestLastSweep = 2 * kSecond;
/// A wait that is younger than this, and than a tenth of the window, counts in the next one.
constexpr Nanos kYoungWait = 100 * kMillisecond;
/// Markers can end windows very often. Sweeps keep so much time apart, and more for each thread.
constexpr Nanos kLeastBetweenSweeps = 10 * kMillisecond;
constexpr Nanos kRestForSweptThread = 20'000;
constexpr Nanos kMostBetweenSweeps = 900 * kMillisecond;
constexpr Nanos kAccountEvery = 20 * kMillisecond;

}  // namespace

WaitSampler::WaitSampler(Hook& hook, std::shared_ptr<ThreadReader> reader, const source::Settings& settings,
                         std::uint16_t event)
    : settings_(settings),
      event_(event),
      hook_(&hook),
      reader_(std::move(reader)),
      sweeper_(hook, reader_, settings.scope),
      counter_(event) {
  limits_.period = period_after(0);
  if (settings.cap) budget_.emplace(*settings.cap * static_cast<double>(os::online_cpus().size()));
}

void WaitSampler::follow(const source::Lineage& lineage) {
  lineage_ = &lineage;
  sweeper_.follow(lineage);
}

void WaitSampler::start() {
  totals_ = reported_ = hook_->totals();
  turn_on();
  accounted_at_ = swept_at_ = last_cut_ = os::monotonic_now();
}

void WaitSampler::prepare_to_stop() {
  const Nanos now = os::monotonic_now();
  is_ending_ = true;
  if (phase_ == Phase::on) sweeper_.add({.time = now, .deadline = now + kLongestLastSweep, .counts = false});
}

// The hook goes on until it is destroyed, so that the waits which end meanwhile are not missed.
void WaitSampler::stop() {
  if (phase_ == Phase::on) close(os::monotonic_now());
  is_stopped_ = true;
  hook_->flush();
}

void WaitSampler::notice(const Record& record) {
  if (const auto* exit = std::get_if<Exit>(&record)) sweeper_.note_running(exit->tid);
  if (const auto* loss = std::get_if<SidebandLoss>(&record); loss != nullptr && loss->tasks)
    sweeper_.doubt(loss->until);
}

std::optional<Nanos> WaitSampler::holds_back() const {
  if (!limits_.cuts.empty()) return limits_.cuts.front();
  return is_ending_ && sweeper_.is_busy() ? std::optional(INT64_MAX) : std::nullopt;
}

void WaitSampler::report_counters(Nanos time, std::vector<Record>& records) {
  const Hook::Totals now = hook_->totals();
  const Hook::Totals before = std::exchange(reported_, now);
  if (const std::uint64_t lost = now.lost + now.untracked - before.lost - before.untracked; lost > 0)
    records.emplace_back(Loss{time, event_, LossReason::ring_full, lost});

  const Nanos began = std::exchange(last_cut_, time);
  const Nanos rested =
      std::exchange(rested_, 0) + (is_resting_ ? std::max<Nanos>(time - std::max(limits_.end, began), 0) : 0);
  if (rested > 0 && time > began)
    records.emplace_back(
        Starvation{time, event_, static_cast<double>(rested) / static_cast<double>(time - began)});
  if (now.lost > before.lost) sweeper_.doubt(time);
  if (phase_ == Phase::off || time >= limits_.end) return;
  limits_.cuts.insert(std::ranges::upper_bound(limits_.cuts, time), time);
  if (settings_.exact_cuts) return sweeper_.add({time, 0, time + kLongestLastSweep});
  const Nanos apart = kLeastBetweenSweeps + static_cast<Nanos>(sweeper_.size()) * kRestForSweptThread;
  if (phase_ != Phase::on || time - swept_at_ < std::min(apart, kMostBetweenSweeps)) return;
  // Those that are younger may yet be carried to another stack.
  const Nanos young =
      hook_->misses_stacks() ? kLongestCarriedWait : std::min(kYoungWait, (time - swept_at_) / 10);
  sweeper_.add({time, young, time + kLongestSweep});
  swept_at_ = time;
}

void WaitSampler::calibrate() {
  switch_cost_ = measure_switch_cost(*hook_);
  before_start_ = hook_->totals();
}

Nanos WaitSampler::time_taken(const Hook::Totals& totals) const {
  return totals.handler_time + cost_of(totals.switches - before_start_.switches);
}

void WaitSampler::slow_down(unsigned steps) {
  limits_.period = period_after(steps);
  if (phase_ != Phase::off) hook_->set_period(limits_.period);
}

Nanos WaitSampler::period_after(unsigned steps) const {
  const Event event = source::slowed(settings_.events[event_], steps);
  return event.period != 0 ? static_cast<Nanos>(event.period) : kSecond / event.frequency;
}

Nanos WaitSampler::cost_of(std::uint64_t switches) const {
  return static_cast<Nanos>(static_cast<double>(switches) * switch_cost_);
}

void WaitSampler::turn_on() {
  started_ = hook_->turn_on(limits_.period);
  if (std::exchange(is_resting_, false)) rested_ += started_ - std::max(limits_.end, last_cut_);
  limits_.end = INT64_MAX;
  phase_ = Phase::on;
  sweeper_.restart(started_);
}

void WaitSampler::close(Nanos time) {
  phase_ = Phase::closing;
  limits_.end = time;
  hook_->end_at(time);
  limits_.cuts.push_back(time);
  sweeper_.add({time, 0, time + kLongestSweep});
}

void WaitSampler::take_ended(EndedWait& ended, const KernelIndex& kernel, std::vector<Record>& records) {
  const Sample& sample = ended.sample;
  if (phase_ == Phase::off || std::cmp_less(ended.wait.until, started_) ||
      !settings_.scope.has_cpu(sample.cpu))
    return;
  sweeper_.note_running(sample.tid);
  if (lineage_ != nullptr && !lineage_->may_include(sample.pid)) strangers_.front().push_back(sample.tid);
  const SampledStack* stack = sample.stack.get();
  Wait reason = reason_of(ended, kernel);
  if (const ThreadReading* reading = stack == nullptr ? sweeper_.reading_of(ended) : nullptr;
      reading != nullptr && reading->stack) {
    stack = reading->stack.get();
    reason = reason_by(reading->clues, reason == Wait::disk, arguments_in(*stack));
    ended.sample.cgroup = reading->cgroup;
  }
  place_sample(ended, stack, kernel, keeps_stacks());
  counter_.add_ended(std::move(ended), reason, limits_, records);
}

/// They would use up the samples that a CPU may take. A new process is known to the lineage two rounds later.
void WaitSampler::ignore_strangers() {
  pmcs_waiters table = hook_->table();
  for (const std::uint32_t tid : std::exchange(strangers_.back(), {})) {
    pmcs_waiter* slot = pmcs_waiter_find(&table, tid);
    if (slot != nullptr && !lineage_->may_include(copy_of(*slot).pid))
      std::atomic_ref(slot->ignored).store(1);
  }
  std::ranges::rotate(strangers_, strangers_.end() - 1);
}

void WaitSampler::drain(std::vector<Record>& records) {
  const std::shared_ptr<const KernelIndex> kernel = reader_->kernel();
  std::vector<EndedWait> waits;
  // A wait that ended as it was being swept is in this drain, and the cut can go after it.
  const Nanos settled = std::min(known_, sweeper_.next_count().value_or(INT64_MAX));
  const bool has_closed = phase_ == Phase::closing && settled > limits_.end;
  if (has_closed) hook_->flush();
  known_ = hook_->drain(waits);
  for (EndedWait& ended : waits) take_ended(ended, *kernel, records);
  sweeper_.advance(known_, is_stopped_, [&](EndedWait lasting, const SampledStack* stack, Wait reason) {
    if (!settings_.scope.has_cpu(lasting.sample.cpu)) return;
    place_sample(lasting, stack, *kernel, keeps_stacks());
    counter_.add_lasting(std::move(lasting), reason, limits_, records);
  });
  if (is_stopped_) return;
  // The closing sweep may be the first to count a window that ended just before it.
  if (phase_ != Phase::closing || has_closed)
    std::erase_if(limits_.cuts, [&](Nanos cut) { return cut < settled; });
  if (has_closed) {
    hook_->turn_off();
    phase_ = Phase::off;
  }
  ignore_strangers();
  tend(os::monotonic_now());
}

void WaitSampler::drain_last(std::vector<Record>& records) {
  const std::shared_ptr<const KernelIndex> kernel = reader_->kernel();
  std::vector<EndedWait> waits;
  hook_->flush();
  hook_->drain(waits);
  for (EndedWait& ended : waits) take_ended(ended, *kernel, records);
  limits_.cuts.clear();
  phase_ = Phase::off;
}

void WaitSampler::tend(Nanos now) {
  if (now - accounted_at_ < kAccountEvery || is_ending_) return;
  const Nanos elapsed = now - std::exchange(accounted_at_, now);
  if (phase_ == Phase::on && hook_->misses_stacks() && !sweeper_.is_busy())
    sweeper_.add({.time = known_, .least_age = kLongestCarriedWait / 4, .counts = false});
  if (now >= forget_at_) {
    forget_at_ = now + kSecond;
    counter_.forget([this](std::uint32_t tid) { return !sweeper_.knows(tid); });
  }
  if (!budget_) return;
  const Hook::Totals totals = hook_->totals();
  const Hook::Totals before = std::exchange(totals_, totals);
  const bool is_on = phase_ != Phase::off;
  budget_->account(
      elapsed,
      is_on ? cost_of(totals.switches - before.switches) + totals.reading_time - before.reading_time : 0);
  if (phase_ == Phase::on && budget_->is_spent()) {
    is_resting_ = true;
    close(now);
  } else if (!is_on && budget_->has_recovered()) {
    turn_on();
  }
}

bool WaitSampler::keeps_stacks() const {
  return settings_.stacks.mode != source::StackSettings::Mode::none;
}

}  // namespace pmc::waits
