// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/record_hook.h"

#include <sys/ioctl.h>

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "base/os/perf_event.h"
#include "base/os/process_tree.h"
#include "collect/bpf/walker.h"
#include "collect/source/perf_decode.h"
#include "collect/source/perf_switches.h"
#include "collect/source/sideband.h"
#include "collect/waits/run_delays.h"
#include "collect/waits/stack_rings.h"
#include "collect/waits/switch_replay.h"
#include "collect/waits/tracepoints.h"

namespace pmc::waits {
namespace {

constexpr std::size_t kSwitchRingBytes = 2U << 20U;
/// A record is dated a moment before it is in its ring.
constexpr Nanos kRecordDelay = 2 * kMillisecond;
/// A CPU takes at most so many stacks in a period.
constexpr double kStacksInPeriod = 4;
/// And so many at once.
constexpr double kStackBurst = 256;
constexpr Nanos kLongestCarry = 2 * kSecond;
/// A leaving thread, an arriving one, and a wake-up.
constexpr std::uint64_t kRecordsForSwitch = 3;

perf_event_attr switch_attributes(const source::Scope& scope) {
  perf_event_attr attributes = os::dummy_attributes();
  source::use_monotonic_clock(attributes);
  attributes.sample_type = source::kSidebandFields;
  attributes.sample_id_all = attributes.context_switch = attributes.task = attributes.disabled = 1;
  attributes.inherit = !scope.whole_machine();
  attributes.enable_on_exec = scope.before_exec;
  return attributes;
}

void turn(const os::Fd& event, bool on) {
  ioctl(event.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

class RecordHook final : public Hook {
 public:
  RecordHook(const source::Settings& settings, const std::string& why)
      : scope_(settings.scope), stacks_(settings, PERF_COUNT_SW_CONTEXT_SWITCHES, 0) {
    if (settings.stacks.mode == source::StackSettings::Mode::unwind)
      walker_ = std::make_shared<bpf::Walker>();
    switch_rings_.reserve(scope_.whole_machine() ? os::online_cpus() : os::present_cpus());
    notes_.push_back("off-cpu reads a record of every switch, which adds microseconds to each, since " + why);
    if (os::may_count_whole_machine()) {
      // Tracepoints tell the kernel's own IDs.
      if (source::in_first_pid_namespace()) wakeup_ = find_wakeup_tracepoint();
      hotplug_.emplace(source::Sideband::Detail::cpus).follow_machine();
      for (const unsigned cpu : os::online_cpus()) open_cpu(cpu);
      if (wakeups_.empty()) wakeup_.reset();
    }
    for (const std::uint32_t pid : scope_.pids) {
      for (const std::uint32_t tid : os::threads_of(pid)) {
        for (const unsigned cpu : os::present_cpus()) open(static_cast<pid_t>(tid), cpu);
      }
    }
    if (!wakeup_ && !read_run_delay(getpid(), getpid())) {
      notes_.emplace_back(
          "a woken thread's time on the run queue counts towards the wait before it, as the kernel keeps no "
          "schedstat and wake-ups cannot be traced; run as root on the host");
    }
  }

  ~RecordHook() override {
    for (const auto& [place, events] : events_) {
      if (walker_) walker_->remove_event(events.stacks.get());
    }
  }

  void wake(os::Poller& poller) override {
    stacks_.wake(poller);
    switch_rings_.wake(poller);
    if (hotplug_) hotplug_->wake(poller);
  }

  Nanos turn_on(Nanos period) override {
    set_period(period);
    turn_all(true);
    paced_at_ = os::monotonic_now();
    replay_.restart(paced_at_);
    run_delays_.clear();
    return paced_at_;
  }

  void turn_off() override { turn_all(false); }

  void set_period(Nanos period) override {
    period_ = period;
    replay_.set_period(period);
  }

  void end_at(Nanos time) override { replay_.end_at(time); }
  void flush() override { is_flushing_ = true; }

  Nanos drain(std::vector<EndedWait>& waits) override {
    const Nanos used = os::read_clock(CLOCK_THREAD_CPUTIME_ID);
    const Nanos now = os::monotonic_now();
    const bool is_flushing = std::exchange(is_flushing_, false);
    const Nanos known = is_flushing ? now : now - kRecordDelay;
    read_rings();
    std::ranges::stable_sort(steps_, {}, &SchedulerStep::time);
    const auto end = std::ranges::lower_bound(steps_, known, {}, &SchedulerStep::time);
    const std::size_t first = waits.size();
    for (SchedulerStep& step : std::span(steps_.begin(), end)) {
      if (!wakeup_ && step.kind == SchedulerStep::Kind::fork) run_delays_.begin_thread(step.tid);
      if (!wakeup_ && step.kind == SchedulerStep::Kind::exit) run_delays_.end_thread(step.tid);
      replay_.take(step, waits);
    }
    steps_.erase(steps_.begin(), end);
    if (is_flushing) replay_.give_up(INT64_MAX, known, waits);
    if (is_on_) pace(now - std::exchange(paced_at_, now));
    if (now >= give_up_at_) {
      replay_.give_up(now - kLongestCarry, known, waits);
      give_up_at_ = now + kLongestCarry / 8;
    }
    if (!wakeup_) run_delays_.share_out(std::span(waits).subspan(first));
    std::vector<Record> unused;
    for (const unsigned cpu : hotplug_ ? hotplug_->drain(unused) : std::vector<unsigned>()) open_cpu(cpu);
    totals_.reading_time += os::read_clock(CLOCK_THREAD_CPUTIME_ID) - used;
    return known;
  }

  pmcs_waiters table() override { return replay_.table(); }
  Totals totals() override {
    totals_.untracked = replay_.untracked();
    return totals_;
  }
  const Sample* sample_at_start(const pmcs_waiter& waiter) override {
    return replay_.sample_at_start(waiter);
  }
  [[nodiscard]] bool misses_stacks() const override {
    return os::monotonic_now() < replay_.last_without_stack() + kLongestCarry;
  }
  [[nodiscard]] std::shared_ptr<source::RuntimeWalker> runtime_walker() const override { return walker_; }
  [[nodiscard]] bool names_v1_cgroups() const override { return stacks_.names_v1_cgroups(); }
  [[nodiscard]] std::vector<std::string> notes() const override { return notes_; }

 private:
  struct Events {
    os::Fd stacks;
    os::Fd switches;
  };
  /// One CPU's.
  struct Gate {
    double stacks_left = kStackBurst;
    bool is_open = true;
  };

  void turn_all(bool on) {
    is_on_ = on;
    gates_.clear();
    for (const auto& [cpu, event] : wakeups_) turn(event, on);
    // Those of a command wait for its exec.
    if (on && std::exchange(scope_.before_exec, false)) return;
    for (const auto& [place, events] : events_) {
      turn(events.stacks, on);
      turn(events.switches, on);
    }
  }

  void open_wakeups(unsigned cpu) {
    perf_event_attr attributes{
        .type = PERF_TYPE_TRACEPOINT, .size = sizeof attributes, .config = wakeup_->id};
    attributes.sample_period = 1;
    attributes.disabled = is_on_ ? 0 : 1;
    attributes.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
    source::use_monotonic_clock(attributes);
    os::Fd event = os::open_perf_event(attributes, -1, static_cast<int>(cpu));
    if (!event) return;
    switch_rings_.connect(event.get(), cpu);
    wakeups_[cpu] = std::move(event);
  }

  void open_cpu(unsigned cpu) {
    if (wakeup_) open_wakeups(cpu);
    if (scope_.whole_machine()) open(source::kEveryThread, cpu);
  }

  void open(pid_t tid, unsigned cpu) {
    Events events{stacks_.open(tid, cpu), stacks_.open_in_scope(switch_attributes(scope_), tid, cpu)};
    if (!events.stacks || !events.switches) return;
    switch_rings_.connect(events.switches.get(), cpu);
    Events& kept = events_[{tid, cpu}];
    if (walker_ && kept.stacks) walker_->remove_event(kept.stacks.get());
    kept = std::move(events);
    if (walker_) walker_->add_event(kept.stacks.get(), cpu, tid != source::kEveryThread);
    turn(kept.stacks, is_on_);
    turn(kept.switches, is_on_);
    gates_.erase(cpu);
  }

  void read_rings() {
    const auto is_frames = [this](unsigned cpu, std::uint64_t id) {
      return walker_ && walker_->is_output(cpu, id);
    };
    stacks_.drain(is_frames, [this](Sample& sample, ByteSpan /*raw*/) {
      totals_.taken += 1;
      totals_.copied_bytes += sample.stack->slice.size();
      gates_[sample.cpu].stacks_left -= 1;
      SchedulerStep step{sample.time, SchedulerStep::Kind::stack, sample.pid, sample.tid, sample.cpu};
      step.sample = std::make_unique<Sample>(std::move(sample));
      steps_.push_back(std::move(step));
    });
    switch_rings_.drain(std::bind_front(&RecordHook::take_record, this));
  }

  void take_record(unsigned cpu, const perf_event_header& header, ByteSpan body) {
    using Kind = SchedulerStep::Kind;
    ByteCursor fields(body);
    if (header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
      const source::ContextSwitch change = source::decode_switch(header, fields);
      const Kind leaving =
          (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? Kind::preempt : Kind::block;
      totals_.switches += change.leaves ? 1 : 0;
      steps_.push_back({change.time, change.leaves ? leaving : Kind::arrive, change.pid, change.tid, cpu});
    } else if (header.type == PERF_RECORD_SAMPLE && wakeup_) {
      const auto time = fields.take<Nanos>();
      fields.take_bytes(sizeof(std::uint32_t) + wakeup_->tid_offset);
      steps_.push_back({time, Kind::wake, 0, fields.take<std::uint32_t>(), cpu});
    } else if (header.type == PERF_RECORD_LOST) {
      totals_.lost += fields.take<std::array<std::uint64_t, 2>>()[1] / kRecordsForSwitch + 1;
      replay_.note_loss();
    } else if (const std::optional<Record> record = source::decode_sideband(header, body)) {
      if (const auto* fork = std::get_if<Fork>(&*record))
        steps_.push_back({fork->time, Kind::fork, fork->pid, fork->tid, cpu});
      if (const auto* exit = std::get_if<Exit>(&*record))
        steps_.push_back({exit->time, Kind::exit, exit->pid, exit->tid, cpu});
    }
  }

  /// Threads that have inherited an event keep its period, so it is turned off while a CPU is over its rate.
  void pace(Nanos elapsed) {
    const double earned = kStacksInPeriod * static_cast<double>(elapsed) / static_cast<double>(period_);
    for (auto& [cpu, gate] : gates_) {
      gate.stacks_left = std::min(gate.stacks_left + earned, kStackBurst);
      const bool is_open = gate.stacks_left > (gate.is_open ? 0 : kStackBurst / 2);
      if (std::exchange(gate.is_open, is_open) == is_open) continue;
      for (const auto& [place, events] : events_) {
        if (place.second == cpu) turn(events.stacks, is_open);
      }
    }
  }

  source::Scope scope_;
  StackRings stacks_;
  source::PerfRings switch_rings_{kSwitchRingBytes, false};
  std::shared_ptr<bpf::Walker> walker_;
  std::optional<WakeupTracepoint> wakeup_;
  std::optional<source::Sideband> hotplug_;
  std::map<std::pair<pid_t, unsigned>, Events> events_;
  std::vector<SchedulerStep> steps_;
  SwitchReplay replay_{slots_for_this_machine()};
  RunDelays run_delays_;
  std::map<unsigned, os::Fd> wakeups_;
  std::map<unsigned, Gate> gates_;
  Nanos period_ = 0;
  Nanos paced_at_ = 0;
  Nanos give_up_at_ = 0;
  bool is_on_ = false;
  bool is_flushing_ = false;
  Totals totals_;
  std::vector<std::string> notes_;
};

}  // namespace

std::unique_ptr<Hook> open_record_hook(const source::Settings& settings, const std::string& why) {
  return std::make_unique<RecordHook>(settings, why);
}

}  // namespace pmc::waits
