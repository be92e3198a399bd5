// SPDX-License-Identifier: GPL-2.0-or-later
// The open events of the perf source: one stream for each event, CPU and followed thread.
//
// A stream's period cannot be changed in the threads that have inherited it, and a change forgets what was
// counted towards the next sample. So each rate has streams of its own, and one set is enabled at a time.
#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "collect/bpf/walker.h"
#include "collect/source/perf_decode.h"
#include "collect/source/perf_rates.h"
#include "collect/source/perf_ring.h"
#include "collect/source/perf_switches.h"
#include "collect/source/perf_throttle.h"
#include "collect/source/source.h"

namespace pmc::source {

struct Stream {
  os::Fd leader;  ///< If its encoding needs one. It is then what turns the stream on and off.
  os::Fd fd;
  std::vector<os::Fd> members;              ///< In a trace, the rest of its group,
  std::vector<std::uint16_t> group_events;  ///< and which event each of the group's values is.
  perf_event_attr attributes{};
  std::uint16_t event = 0;
  unsigned steps = 0;  ///< How far it is slowed.
  pid_t tid = 0;
  unsigned cpu = 0;
  PerfReading reported;  ///< As of the last report_counters().
  std::uint64_t reported_count = 0;
  ThrottleTracker throttle;
  std::vector<std::uint64_t> last_values;  ///< Of its last sample, if it follows a CPU.

  void turn(bool on) const;
  /// Also ends any throttle.
  void turn_off();
};

/// The steps for which an event has streams from the start. Threads can inherit none that come later.
std::set<unsigned> first_steps(const Settings& settings, const Event& event);

class PerfStreams : NonCopyable {
 public:
  PerfStreams(const Settings& settings, PerfRings& rings);
  ~PerfStreams();

  /// Null unless stacks are unwound.
  [[nodiscard]] const std::shared_ptr<bpf::Walker>& walker() const { return walker_; }

  /// Opens every event for a thread, or for kEveryThread, on one CPU. Throws Error.
  void open(pid_t tid, unsigned cpu, bool from_exec);
  /// Closes the streams that `ended` picks, keeping their losses for the next report_counters().
  void close(const std::function<bool(const Stream&)>& ended);

  /// Enables the events of a rotation group, and no others; kNoGroup stops them all.
  void select(std::uint32_t group);
  static constexpr std::uint32_t kNoGroup = kEveryGroup - 1;

  /// As RateControl::slow_down().
  bool slow_down(std::uint16_t event, unsigned steps);

  /// Null if it has been closed.
  Stream* find(std::uint64_t id);
  /// Whether new threads get their streams from the kernel, or must be given their own.
  [[nodiscard]] bool inherited() const { return inherited_; }

  /// A CPU's ring tells that the kernel has throttled a stream, or let it go.
  void take_throttle(std::uint64_t id, bool throttled, Nanos time);
  void take_switch(unsigned cpu, const ContextSwitch& change);
  /// Adds to the weight of a stream's sample what the stream has missed while it was throttled.
  void compensate(std::uint64_t id, Stream& stream, Sample& sample);
  /// Call it before each drain.
  void update_watches(Nanos now);

  /// Gives an event's streams the frequency that the settings now have. The kernel does not pass it on
  /// to the events that threads have already inherited.
  void change_frequency(std::uint16_t event);

  /// Appends the Loss, Throttle and Starvation since the last call.
  void report_counters(Nanos time, std::vector<Record>& records);
  /// Up to the last report_counters(): what each event has counted,
  [[nodiscard]] const std::vector<std::uint64_t>& counted() const { return counted_; }
  /// and for how long threads ran with the events of any group.
  [[nodiscard]] Nanos followed() const;

 private:
  struct EventState {
    std::uint64_t lost = 0;
    Nanos throttled = 0;
    std::uint32_t new_frequency = 0;
  };

  struct Cpu {
    Nanos last_switch = 0;
    std::set<std::uint64_t> paused;  ///< The streams that may be throttled now.
  };

  struct Rates {
    unsigned steps = 0;         ///< Those in force.
    std::set<unsigned> opened;  ///< The steps that have streams.
  };

  /// Returns false if the thread has ended, or the CPU is offline.
  bool open_stream(Stream stream, bool from_exec);
  os::Fd open_event(perf_event_attr& attributes, const Event& event, const Stream& stream);
  os::Fd open_leader(const Event& event, const Encoding& encoding, Stream& stream);
  void add_group_members(Stream& stream);
  [[nodiscard]] std::uint16_t event_count() const { return static_cast<std::uint16_t>(event_states_.size()); }
  [[nodiscard]] bool selected(const Stream& stream) const;
  /// Returns how far the stream's clocks have advanced.
  PerfReading read_stream(Stream& stream, Nanos time);

  const Settings& settings_;
  PerfRings& rings_;
  std::shared_ptr<bpf::Walker> walker_;
  os::Fd cgroup_;
  SwitchWatch switches_{rings_, cgroup_};
  RateWatch rates_;
  std::unordered_map<unsigned, Cpu> cpus_;
  bool inherited_ = true;
  std::uint32_t group_ = kNoGroup;
  std::unordered_map<std::uint64_t, Stream> streams_;
  std::pair<const std::uint64_t, Stream>* last_found_ = nullptr;
  std::vector<EventState> event_states_;
  std::vector<Rates> event_rates_;
  std::vector<std::uint64_t> counted_;
  std::vector<Nanos> enabled_;  ///< By event.
};

}  // namespace pmc::source
