// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/wait_source.h"

#include <algorithm>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "base/os/process_tree.h"
#include "collect/source/rate_control.h"
#include "collect/source/runtime_walker.h"
#include "collect/waits/bpf_hook.h"
#include "collect/waits/carried_waits.h"
#include "collect/waits/hook_budget.h"
#include "collect/waits/record_hook.h"
#include "collect/waits/sweeper.h"
#include "collect/waits/switch_cost.h"
#include "collect/waits/wait_counter.h"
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
/// Pairs of a thread and a CPU, each of which takes descriptors.
constexpr std::size_t kMostFollowed = 1024;
constexpr Nanos kAccountEvery = 20 * kMillisecond;

/// Tells of runtimes to all that walk their frames.
class AllWalkers final : public source::RuntimeWalker {
 public:
  AllWalkers(std::vector<std::shared_ptr<RuntimeWalker>> walkers, std::shared_ptr<ThreadReader> reader)
      : walkers_(std::move(walkers)), reader_(std::move(reader)) {
    std::erase(walkers_, nullptr);
  }

  std::string prepare(pmcs_runtime_kind kind) override {
    for (const std::shared_ptr<RuntimeWalker>& walker : walkers_) {
      if (std::string problem = walker->prepare(kind); !problem.empty()) return problem;
    }
    return {};
  }

  bool set(std::uint64_t start_stack, const pmcs_runtime& runtime) override {
    reader_->set_runtime(start_stack, runtime);
    bool has_room = true;
    for (const std::shared_ptr<RuntimeWalker>& walker : walkers_)
      has_room = walker->set(start_stack, runtime) && has_room;
    return has_room;
  }

 private:
  std::vector<std::shared_ptr<RuntimeWalker>> walkers_;
  std::shared_ptr<ThreadReader> reader_;
};

class WaitSource final : public source::Source, source::RateControl {
 public:
  WaitSource(std::unique_ptr<Source> others, std::unique_ptr<Hook> hook, const source::Settings& settings)
      : settings_(settings),
        event_(std::ranges::find_if(settings.events, &Event::of_waits) - settings.events.begin()),
        others_(std::move(others)),
        hook_(std::move(hook)),
        reader_(std::make_shared<ThreadReader>(settings, hook_->names_v1_cgroups())),
        sweeper_(*hook_, reader_, settings.scope),
        counter_(event_) {
    limits_.period = period_after(0);
    if (settings.cap) budget_.emplace(*settings.cap * static_cast<double>(os::online_cpus().size()));
  }

  void wake(os::Poller& poller) override {
    others_->wake(poller);
    hook_->wake(poller);
  }
  void follow(const source::Lineage& lineage) override {
    lineage_ = &lineage;
    sweeper_.follow(lineage);
  }
  void start() override {
    others_->start();
    totals_ = reported_ = hook_->totals();
    turn_on();
    accounted_at_ = swept_at_ = last_cut_ = os::monotonic_now();
  }
  void select_group(std::uint32_t group) override { others_->select_group(group); }

  void prepare_to_stop() override {
    const Nanos now = os::monotonic_now();
    is_ending_ = true;
    if (phase_ == Phase::on)
      sweeper_.add({.time = now, .deadline = now + kLongestLastSweep, .counts = false});
  }

  // The hook goes on until it is destroyed, so that the waits which end meanwhile are not missed.
  void stop() override {
    if (phase_ == Phase::on) close(os::monotonic_now());
    is_stopped_ = true;
    hook_->flush();
    others_->stop();
  }

  void drain(std::vector<Record>& records) override {
    const std::size_t first = records.size();
    others_->drain(records);
    renumber(std::span(records).subspan(first));
    for (const Record& record : std::span(records).subspan(first)) {
      if (const auto* exit = std::get_if<Exit>(&record)) sweeper_.note_running(exit->tid);
      if (const auto* loss = std::get_if<SidebandLoss>(&record); loss != nullptr && loss->tasks)
        sweeper_.doubt(loss->until);
    }
    if (!others_->is_midway()) drain_waits(records);
  }

  [[nodiscard]] bool is_midway() const override { return others_->is_midway(); }

  [[nodiscard]] std::optional<Nanos> holds_back() const override {
    if (!limits_.cuts.empty()) return limits_.cuts.front();
    return is_ending_ && sweeper_.is_busy() ? std::optional(INT64_MAX) : std::nullopt;
  }

  void report_counters(Nanos time, std::vector<Record>& records) override {
    const std::size_t first = records.size();
    others_->report_counters(time, records);
    renumber(std::span(records).subspan(first));
    const Hook::Totals now = hook_->totals();
    const Hook::Totals before = std::exchange(reported_, now);
    if (const std::uint64_t lost = now.lost + now.untracked - before.lost - before.untracked; lost > 0)
      records.emplace_back(Loss{time, event_, LossReason::ring_full, lost});

    const Nanos began = std::exchange(last_cut_, time);
    const Nanos rested = std::exchange(rested_, 0) +
                         (is_resting_ ? std::max<Nanos>(time - std::max(limits_.end, began), 0) : 0);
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

  [[nodiscard]] std::weak_ptr<source::Device> uploads() const override { return others_->uploads(); }

  [[nodiscard]] std::shared_ptr<source::RuntimeWalker> runtime_walker() const override {
    if (settings_.stacks.mode != source::StackSettings::Mode::unwind) return nullptr;
    std::vector walkers{hook_->runtime_walker()};
    if (!walkers.front() || settings_.events.size() > 1) walkers.push_back(others_->runtime_walker());
    return std::make_shared<AllWalkers>(std::move(walkers), reader_);
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    std::vector<std::string> all = others_->notes();
    std::ranges::move(hook_->notes(), std::back_inserter(all));
    if (reader_->kernel()->empty()) {
      all.emplace_back(
          "most waits have the reason 'other', as the kernel hides its addresses; run as root, with "
          "sysctl kernel.kptr_restrict=1 or less");
    }
    return all;
  }

  RateControl* rate_control() override { return this; }
  source::InterruptCost calibrate() override {
    switch_cost_ = measure_switch_cost(*hook_);
    before_start_ = hook_->totals();
    return others_->rate_control()->calibrate();
  }
  [[nodiscard]] unsigned stride() const override { return others_->rate_control()->stride(); }

  source::Interrupts interrupts() override {
    source::Interrupts all = others_->rate_control()->interrupts();
    const Hook::Totals totals = hook_->totals();
    all.by_event.resize(settings_.events.size() - 1);
    all.by_event.insert(all.by_event.begin() + event_, totals.taken);
    all.copied_bytes += totals.copied_bytes;
    all.program_time += totals.handler_time + cost_of(totals.switches - before_start_.switches);
    return all;
  }

  bool slow_down(std::uint16_t event, unsigned steps) override {
    if (event != event_) return others_->rate_control()->slow_down(event - (event > event_ ? 1 : 0), steps);
    limits_.period = period_after(steps);
    if (phase_ != Phase::off) hook_->set_period(limits_.period);
    return true;
  }

 private:
  /// While it closes, the last sweep is under way, and nothing after `limits_.end` counts.
  enum class Phase : std::uint8_t { off, on, closing };

  [[nodiscard]] Nanos period_after(unsigned steps) const {
    const Event event = source::slowed(settings_.events[event_], steps);
    return event.period != 0 ? static_cast<Nanos>(event.period) : kSecond / event.frequency;
  }
  [[nodiscard]] Nanos cost_of(std::uint64_t switches) const {
    return static_cast<Nanos>(static_cast<double>(switches) * switch_cost_);
  }

  /// The other source knows nothing of our event.
  void renumber(std::span<Record> records) const {
    const auto shift = [this](auto& kind) {
      if constexpr (requires { kind.event; }) kind.event += kind.event >= event_ ? 1 : 0;
    };
    for (Record& record : records) std::visit(shift, record);
  }

  void turn_on() {
    started_ = hook_->turn_on(limits_.period);
    if (std::exchange(is_resting_, false)) rested_ += started_ - std::max(limits_.end, last_cut_);
    limits_.end = INT64_MAX;
    phase_ = Phase::on;
    sweeper_.restart(started_);
  }

  void close(Nanos time) {
    phase_ = Phase::closing;
    limits_.end = time;
    hook_->end_at(time);
    limits_.cuts.push_back(time);
    sweeper_.add({time, 0, time + kLongestSweep});
  }

  void take_ended(EndedWait& ended, const KernelIndex& kernel, std::vector<Record>& records) {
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

  /// They would use up the samples that a CPU may take. A new process is known to the lineage two rounds
  /// later.
  void ignore_strangers() {
    pmcs_waiters table = hook_->table();
    for (const std::uint32_t tid : std::exchange(strangers_.back(), {})) {
      pmcs_waiter* slot = pmcs_waiter_find(&table, tid);
      if (slot != nullptr && !lineage_->may_include(copy_of(*slot).pid))
        std::atomic_ref(slot->ignored).store(1);
    }
    std::ranges::rotate(strangers_, strangers_.end() - 1);
  }

  void drain_waits(std::vector<Record>& records) {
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
    if (is_stopped_) return drain_last(*kernel, records);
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

  void drain_last(const KernelIndex& kernel, std::vector<Record>& records) {
    const std::size_t first = records.size();
    do {
      others_->drain(records);
    } while (others_->is_midway());
    renumber(std::span(records).subspan(first));
    std::vector<EndedWait> waits;
    hook_->flush();
    hook_->drain(waits);
    for (EndedWait& ended : waits) take_ended(ended, kernel, records);
    limits_.cuts.clear();
    phase_ = Phase::off;
  }

  void tend(Nanos now) {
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

  [[nodiscard]] bool keeps_stacks() const {
    return settings_.stacks.mode != source::StackSettings::Mode::none;
  }

  const source::Settings settings_;
  const std::uint16_t event_;
  std::unique_ptr<Source> others_;
  std::unique_ptr<Hook> hook_;
  std::shared_ptr<ThreadReader> reader_;
  Sweeper sweeper_;
  WaitCounter counter_;
  WaitCounter::Limits limits_;
  const source::Lineage* lineage_ = nullptr;
  std::array<std::vector<std::uint32_t>, 3> strangers_;  ///< Threads, by how many rounds ago they were met.

  Phase phase_ = Phase::off;
  bool is_ending_ = false;
  bool is_stopped_ = false;
  Nanos forget_at_ = 0;
  Nanos started_ = 0;
  Nanos known_ = 0;
  Nanos swept_at_ = 0;
  Nanos last_cut_ = 0;

  std::optional<HookBudget> budget_;
  double switch_cost_ = 0;
  bool is_resting_ = false;  ///< Since `limits_.end`.
  Nanos rested_ = 0;         ///< In the open window, before that.
  Nanos accounted_at_ = 0;
  Hook::Totals totals_;        ///< As of then,
  Hook::Totals reported_;      ///< of the last cut,
  Hook::Totals before_start_;  ///< and of the calibration's end.
};

}  // namespace

source::Settings without_waits(source::Settings settings) {
  std::erase_if(settings.events, [](const Event& event) { return event.of_waits; });
  return settings;
}

std::unique_ptr<Hook> open_perf_hook(const source::Settings& settings, const source::Scope& wanted) {
  if (!settings.scope.whole_machine())
    return open_record_hook(settings,
                            "only single threads are sampled; run as root, or load the kernel module");
  try {
    return open_bpf_hook(settings);
  } catch (const Error& error) {
    // Events that follow threads spare the rest of the machine. They cannot be calibrated for a cap.
    source::Settings own = settings;
    std::size_t threads = 0;
    for (const std::uint32_t pid : wanted.pids) threads += os::threads_of(pid).size();
    if (!settings.cap && threads * os::present_cpus().size() <= kMostFollowed) own.scope = wanted;
    return open_record_hook(own, error.what());
  }
}

std::unique_ptr<source::Source> add_waits(std::unique_ptr<source::Source> others, std::unique_ptr<Hook> hook,
                                          const source::Settings& settings) {
  return std::make_unique<WaitSource>(std::move(others), std::move(hook), settings);
}

}  // namespace pmc::waits
