// SPDX-License-Identifier: GPL-2.0-or-later
// The open events of the perf source: one stream for each event, CPU and followed thread.
#pragma once

#include <unordered_map>
#include <vector>

#include "source/perf_decode.h"
#include "source/perf_ring.h"
#include "source/source.h"

namespace pmc::source {

struct Stream {
  os::Fd leader;  ///< If its encoding needs one. It is then what turns the stream on and off.
  os::Fd fd;
  std::vector<os::Fd> riders;               ///< In a trace, the rest of its group,
  std::vector<std::uint16_t> group_events;  ///< and which event each of the group's values is.
  perf_event_attr attributes{};
  std::uint16_t event = 0;
  pid_t tid = 0;
  unsigned cpu = 0;
  PerfReading settled;                     ///< When the books were last settled.
  Nanos throttled_since = 0;               ///< 0 unless it is throttled.
  std::vector<std::uint64_t> last_values;  ///< Of its last sample, if it follows a CPU.

  void turn(bool on) const;
};

class PerfStreams {
 public:
  PerfStreams(const Settings& settings, PerfRings& rings);

  /// Opens every event for a thread, or for kEveryThread, on one CPU. Throws Error.
  void open(pid_t tid, unsigned cpu, bool from_exec);
  /// Closes the streams that `ended` picks, keeping their losses for the next settling.
  void close(const std::function<bool(const Stream&)>& ended);

  /// Enables the events of a rotation group, and no others; kNoGroup stops them all.
  void select(std::uint32_t group);
  static constexpr std::uint32_t kNoGroup = kEveryGroup - 1;

  /// Null if it has been closed.
  Stream* find(std::uint64_t id);
  /// Whether new threads get their streams from the kernel, or must be given their own.
  [[nodiscard]] bool inherited() const { return inherited_; }

  /// A throttled stream was let go at `time`.
  void unthrottle(Stream& stream, Nanos time);
  /// Appends the Loss, Throttle and Starvation since the last call.
  void settle(Nanos time, std::vector<Record>& records);

 private:
  struct Books {
    std::uint64_t lost = 0;
    Nanos throttled = 0;
  };

  os::Fd open_event(perf_event_attr& attributes, const Event& event, const Stream& stream);
  os::Fd open_leader(const Event& event, const Encoding& encoding, Stream& stream);
  void add_riders(Stream& stream);
  [[nodiscard]] std::uint16_t event_count() const { return static_cast<std::uint16_t>(books_.size()); }
  [[nodiscard]] bool selected(std::uint16_t event) const;
  /// Returns how far the stream's clocks have advanced.
  PerfReading read_books(Stream& stream, Nanos time);

  const Settings& settings_;
  PerfRings& rings_;
  os::Fd cgroup_;
  bool inherited_ = true;
  std::uint32_t group_ = kNoGroup;
  std::unordered_map<std::uint64_t, Stream> streams_;
  std::vector<Books> books_;
};

}  // namespace pmc::source
