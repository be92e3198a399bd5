// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/perf_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/model/error.h"
#include "base/os/clock.h"
#include "base/os/cpus.h"
#include "base/os/kernel_features.h"
#include "base/os/perf_event.h"
#include "base/os/process_tree.h"
#include "collect/source/calibration.h"
#include "collect/source/descent_filter.h"
#include "collect/source/interrupt_state.h"
#include "collect/source/perf_attributes.h"
#include "collect/source/perf_losses.h"
#include "collect/source/perf_scope.h"
#include "collect/source/perf_shortfall.h"
#include "collect/source/perf_streams.h"
#include "collect/source/ring_size.h"
#include "collect/source/sideband.h"
#include "collect/waits/wait_source.h"

namespace pmc::source {
namespace {

/// Every sample takes its whole copy's room, however short the stack, so a small ring gets small copies.
constexpr std::size_t kLeastSamplesInRing = 32;
constexpr std::size_t kUsualSamplesInRing = 128;
constexpr std::size_t kLeastUsualCopy = 32U << 10U;
/// Threads that start while we attach are found by listing again, this many times at most.
constexpr int kMostListings = 8;

class PerfSource final : public Source, RateControl {
 public:
  explicit PerfSource(Settings settings)
      : settings_(std::move(settings)),
        sideband_(Sideband::Detail::code, settings_.counter_values && !settings_.scope.whole_machine()),
        rings_(sample_ring_bytes(settings_.stacks), false),
        streams_(settings_, rings_),
        interrupts_{std::vector<std::uint64_t>(settings_.events.size())} {
    if (!os::kernel_has(os::Feature::lost_counts)) ring_losses_.emplace(settings_.events.size());
    reserve_rings();
    fit_stacks();
    if (settings_.scope.whole_machine()) {
      sideband_.follow_machine();
      for (const unsigned cpu : os::online_cpus()) streams_.open(kEveryThread, cpu, false);
    } else {
      attach_to_processes();
      // Where streams overlap, so do their counts.
      if (!may_overlap_) shortfall_.emplace(settings_.events, os::online_cpus().size());
    }
  }

  void wake(os::Poller& poller) override {
    sideband_.wake(poller);
    rings_.wake(poller);
  }
  void start() override { streams_.select(0); }
  void select_group(std::uint32_t group) override { streams_.select(group); }
  [[nodiscard]] std::vector<std::string> notes() const override { return notes_; }
  [[nodiscard]] std::shared_ptr<RuntimeWalker> runtime_walker() const override { return streams_.walker(); }

  void stop() override {
    streams_.select(PerfStreams::kNoGroup);
    stopped_ = true;
  }

  void report_counters(Nanos time, std::vector<Record>& records) override {
    streams_.report_counters(time, records);
    if (ring_losses_) {
      if (stopped_) drain_last_losses(records);
      ring_losses_->report(time, records);
    }
    if (!shortfall_) return;
    Shortfall::Totals totals{streams_.counted(), streams_.followed()};
    const Scope& scope = settings_.scope;
    if (scope.before_exec && scope.cpus.empty()) totals.usage = os::usage_of_trees(scope.pids);
    drain(records);
    shortfall_->report_counters(time, totals, stopped_, records);
  }

  void drain(std::vector<Record>& records) override {
    const std::size_t first = records.size();
    const std::vector<unsigned> revived = sideband_.drain(records);
    const std::size_t end = records.size();
    streams_.update_watches(os::monotonic_now());
    const bool closes_streams = !revived.empty() || !settings_.scope.whole_machine();
    if (closes_streams) turns_ = {};
    drain_samples(records, closes_streams ? nullptr : &turns_);

    // Streams are closed only now, when their last samples are out of the rings.
    for (const unsigned cpu : revived) {
      streams_.close([cpu](const Stream& stream) { return stream.cpu == cpu; });
      streams_.open(kEveryThread, cpu, false);
    }
    if (std::exchange(throttled_, false)) adapt_frequencies();
    if (settings_.scope.whole_machine()) return;
    for (std::size_t i = first; i < end; ++i) follow_threads(records[i]);
  }

  [[nodiscard]] bool is_midway() const override { return turns_.is_midway(); }
  RateControl* rate_control() override { return this; }
  InterruptCost calibrate() override {
    return calibrate_interrupts(settings_.stacks, !std::ranges::all_of(settings_.events, &Event::software));
  }
  Interrupts interrupts() override { return interrupts_; }
  [[nodiscard]] unsigned stride() const override {
    return settings_.scope.whole_machine() ? 1 : kThreadStride;
  }
  bool slow_down(std::uint16_t event, unsigned steps) override { return streams_.slow_down(event, steps); }

 private:
  void drain_samples(std::vector<Record>& records, RingTurns* turns = nullptr) {
    const auto visit = [&](unsigned cpu, const perf_event_header& header, ByteSpan body) {
      take(cpu, header, body, records);
    };
    for (const unsigned cpu : rings_.drain(visit, UINT16_MAX, turns)) were_full_.insert(cpu);
  }

  void drain_last_losses(std::vector<Record>& records) {
    for (const unsigned cpu : std::exchange(were_full_, {})) rings_.flush_loss(cpu);
    drain_samples(records);
  }

  void reserve_rings() {
    std::vector<unsigned> cpus = settings_.scope.whole_machine() ? os::online_cpus() : os::present_cpus();
    sideband_.reserve(settings_.scope.whole_machine());
    std::erase_if(cpus, [this](unsigned cpu) { return !settings_.scope.has_cpu(cpu); });
    if (!settings_.events.empty()) rings_.reserve(cpus);
  }

  void fit_stacks() {
    StackSettings& stacks = settings_.stacks;
    const auto most = static_cast<std::uint32_t>(rings_.bytes() / kLeastSamplesInRing);
    constexpr std::uint32_t kLargestRecord = 64U << 10U;
    if (stacks.mode == StackSettings::Mode::unwind && stacks.bytes > kLargestRecord) {
      stacks.bytes = kLargestRecord;
      notes_.emplace_back("Linux copies at most 64 KiB of each stack; the kernel module can copy more");
    }
    if (!stacks.bytes)
      stacks.bytes = std::max<std::size_t>(kLeastUsualCopy, rings_.bytes() / kUsualSamplesInRing);
    if (stacks.mode == StackSettings::Mode::unwind && *stacks.bytes > most) {
      stacks.bytes = most;
      notes_.push_back(
          fmt::format("only {} KiB of each stack is copied, as this process may lock little memory; "
                      "raise ulimit -l, or run as root with CAP_IPC_LOCK",
                      most / 1024));
    }
    if (stacks.mode == StackSettings::Mode::frame_pointers && stacks.depth > StackSettings().depth &&
        stacks.depth > deepest_call_chain()) {
      notes_.push_back(
          fmt::format("the kernel follows at most {} frame pointers; raise that with: "
                      "sysctl kernel.perf_event_max_stack={}",
                      deepest_call_chain(), stacks.depth));
    }
    const auto has_none = [](const Event& event) {
      return interrupt_state_from_perf(event.precision()) == InterruptState::nothing;
    };
    if (stacks.mode != StackSettings::Mode::none && std::ranges::any_of(settings_.events, has_none))
      notes_.emplace_back("IBS samples have call stacks only from Linux 6.0 on");
  }

  /// A throttle may mean that the kernel has lowered its limit.
  void adapt_frequencies() {
    if (std::ranges::none_of(settings_.events, &Event::default_frequency)) return;
    const std::uint32_t most = os::unthrottled_frequency(os::highest_sample_rate());
    for (std::size_t index = 0; index < settings_.events.size(); ++index) {
      Event& event = settings_.events[index];
      if (!event.default_frequency || event.frequency <= most) continue;
      // Threads may go on with the old period of a clock, and its samples would not tell.
      if (event.unit == Unit::nanoseconds && !settings_.scope.whole_machine()) continue;
      event.frequency = most;
      streams_.change_frequency(static_cast<std::uint16_t>(index));
    }
  }

  void attach_to_processes() {
    const bool from_exec = settings_.scope.before_exec;
    std::set<std::uint32_t> known;
    bool any = false;
    for (int listing = 0; listing < kMostListings; ++listing) {
      const std::size_t before = known.size();
      for (const std::uint32_t pid : settings_.scope.pids) {
        for (const std::uint32_t tid : os::threads_of(pid)) {
          if (!known.insert(tid).second || !sideband_.follow_thread(static_cast<pid_t>(tid), from_exec))
            continue;
          open_thread(tid, from_exec);
          any = true;
          may_overlap_ = may_overlap_ || listing > 0;
        }
      }
      if (known.size() == before) break;
    }
    if (!any) throw Error(os::explain_perf_error(ESRCH, false));
  }

  void open_thread(std::uint32_t tid, bool from_exec) {
    for (const unsigned cpu : os::present_cpus()) streams_.open(static_cast<pid_t>(tid), cpu, from_exec);
  }

  void follow_threads(const Record& record) {
    if (const auto* fork = std::get_if<Fork>(&record)) {
      if (!streams_.inherited()) open_thread(fork->tid, false);
    } else if (const auto* exit = std::get_if<Exit>(&record)) {
      threads_.erase(exit->tid);
      if (streams_.inherited()) return;
      streams_.close([exit](const Stream& stream) { return stream.tid == static_cast<pid_t>(exit->tid); });
    }
  }

  void take(unsigned cpu, const perf_event_header& header, ByteSpan body, std::vector<Record>& records) {
    ByteCursor fields(body);
    if (ring_losses_ && header.type != PERF_RECORD_SAMPLE && header.type != PERF_RECORD_LOST)
      ring_losses_->take_other(cpu);
    if (header.type == PERF_RECORD_SAMPLE) {
      take_sample(cpu, header, fields, records);
    } else if (header.type == PERF_RECORD_LOST) {
      // The streams' own counts tell whose they were, if the kernel has those. They also leave a gap in the
      // sequence.
      const auto [id, lost] = fields.take<std::array<std::uint64_t, 2>>();
      const Stream* next = streams_.find(id);
      if (ring_losses_) ring_losses_->take_loss(cpu, next != nullptr ? next->event : 0, lost);
      interrupts_.by_event.at(next != nullptr ? next->event : 0) += lost;
      cpus_[cpu].sequence += lost;
      cpus_[cpu].runtime = {};
      cpus_[cpu].after_loss.assign(settings_.events.size(), true);
    } else if (header.type == PERF_RECORD_THROTTLE || header.type == PERF_RECORD_UNTHROTTLE) {
      const auto time = fields.take<Nanos>();
      throttled_ = true;
      streams_.take_throttle(fields.take<std::uint64_t>(), header.type == PERF_RECORD_THROTTLE, time);
    } else if (header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
      streams_.take_switch(cpu, decode_switch(header, fields));
    }
  }

  void take_sample(unsigned cpu, const perf_event_header& header, ByteCursor fields,
                   std::vector<Record>& records) {
    const auto id = fields.take<std::uint64_t>();
    Stream* stream = streams_.find(id);
    if (stream == nullptr) return take_runtime_frames(cpu, id, fields);
    RuntimeStack runtime = std::exchange(cpus_[cpu].runtime, {});
    if (ring_losses_) ring_losses_->take_sample(cpu, stream->event);
    std::optional<Sample> sample = decode_perf_sample(header, fields, stream->attributes);
    if (!sample) return;
    interrupts_.by_event[stream->event] += 1;
    if (sample->stack) {
      interrupts_.copied_bytes += sample->stack->slice.size();
      sample->stack->runtime = std::move(runtime);
    }
    // A thread that was attached late may also have inherited streams. The first to yield a sample counts.
    if (may_overlap_ && threads_[sample->tid]
                                .first_stream.try_emplace({cpu, stream->event, stream->steps}, id)
                                .first->second != id) {
      return;
    }
    sample->cpu = cpu;
    sample->cgroup = sideband_.cgroup_id(sample->cgroup);
    sample->event = stream->event;
    sample->context = context_of(*sample);
    if (!sample->counters.empty()) weigh(*sample, *stream, id);
    streams_.compensate(id, *stream, *sample);
    const Event& event = settings_.events[stream->event];
    // IBS cannot leave out a mode.
    if (event.precise() && !(sample->mode == Mode::user ? event.user : event.kernel)) return;
    sample->sequence = cpus_[cpu].sequence++;
    if (shortfall_) shortfall_->add(*sample);
    records.emplace_back(std::move(*sample));
  }

  /// The BPF program writes them just before their sample.
  void take_runtime_frames(unsigned cpu, std::uint64_t id, ByteCursor fields) {
    cpus_[cpu].runtime = {};
    if (!streams_.walker() || !streams_.walker()->is_output(cpu, id)) return;
    if (ring_losses_) ring_losses_->take_other(cpu);
    bpf::WalkedFrames walked = bpf::decode_frame_output(fields);
    interrupts_.program_time += walked.took;
    cpus_[cpu].runtime = std::move(walked.stack);
  }

  [[nodiscard]] Context context_of(const Sample& sample) const {
    if (sample.mode != Mode::kernel) return Context::task;
    return sample.pid == 0 && sees_every_pid_ ? Context::idle : Context::unknown;
  }

  /// Turns the sample's running totals into advances, and weighs it by its own event's.
  void weigh(Sample& sample, Stream& stream, std::uint64_t id) {
    std::vector<std::uint64_t>& last =
        stream.tid == kEveryThread ? stream.last_values : threads_[sample.tid].last_values[id];
    std::vector<std::uint64_t> totals = std::move(sample.counters);
    last.resize(totals.size());
    if (totals[0] < last[0]) last.assign(totals.size(), 0);  // A new thread has an old one's ID.

    // After a loss the advance also holds the lost samples' events, which are not this code's.
    std::vector<bool>& after_loss = cpus_[sample.cpu].after_loss;
    const bool spans_loss = !after_loss.empty() && after_loss[sample.event];
    if (spans_loss) after_loss[sample.event] = false;
    if (stream.attributes.freq && !spans_loss)
      sample.weight = count_advance(last[0], totals[0]).value_or(sample.weight);

    sample.counters.assign(settings_.counter_values ? settings_.events.size() : 0, 0);
    for (std::size_t i = 0; settings_.counter_values && i < totals.size(); ++i) {
      sample.counters[stream.group_events.at(i)] = count_advance(last[i], totals[i]).value_or(0);
    }
    last = std::move(totals);
  }

  struct CpuState {
    std::uint64_t sequence = 0;
    std::vector<bool> after_loss;  ///< For each event: it has had no sample since the last loss.
    RuntimeStack runtime;          ///< For its next sample.
  };
  struct ThreadState {
    /// By CPU, event and steps.
    std::map<std::tuple<unsigned, std::uint16_t, unsigned>, std::uint64_t> first_stream;
    std::map<std::uint64_t, std::vector<std::uint64_t>> last_values;  ///< By stream.
  };

  Settings settings_;
  Sideband sideband_;
  PerfRings rings_;
  RingTurns turns_;
  PerfStreams streams_;
  Interrupts interrupts_;
  std::optional<Shortfall> shortfall_;
  std::optional<RingLosses> ring_losses_;
  std::set<unsigned> were_full_;  ///< The CPUs whose rings have ever lacked room for the longest record.
  std::vector<std::string> notes_;
  bool stopped_ = false;
  bool sees_every_pid_ = in_first_pid_namespace();
  bool may_overlap_ = false;
  bool throttled_ = false;  ///< Since the last drain.
  std::unordered_map<unsigned, CpuState> cpus_;
  std::unordered_map<std::uint32_t, ThreadState> threads_;
};

}  // namespace

std::unique_ptr<Source> open_perf_source(const Settings& settings) {
  const auto open = [&](const Settings& all) -> std::unique_ptr<Source> {
    const Settings rest = waits::without_waits(all);
    check_frequencies(rest.events);
    auto source = std::make_unique<PerfSource>(rest);
    if (rest.events.size() == all.events.size()) return source;
    return waits::add_waits(std::move(source), waits::open_perf_hook(all, settings.scope), all);
  };
  if (!samples_whole_cpus(settings)) return open(settings);
  Settings wide = settings;
  wide.scope = {.cpus = settings.scope.cpus, .cgroup = settings.scope.cgroup};
  wide.idle_wanted = settings.scope.whole_machine();
  return filter_by_descent(open(wide), settings);
}

}  // namespace pmc::source
