// SPDX-License-Identifier: GPL-2.0-or-later
// Context switches, to learn for how much of a throttled stream's pause its code was running.
// Their records cost every switch a microsecond or so, and are asked for only while throttling lasts.
#pragma once

#include <map>
#include <utility>

#include "collect/source/perf_ring.h"

namespace pmc::source {

struct ContextSwitch {
  Nanos time = 0;
  bool leaves = false;  ///< The thread leaves the CPU, or else comes onto it.
  std::uint32_t tid = 0;
  std::uint32_t pid = 0;
};

ContextSwitch decode_switch(const perf_event_header& header, ByteCursor fields);

class SwitchWatch {
 public:
  /// The records go to `rings`. With a descriptor for `cgroup`, they are only of its threads.
  SwitchWatch(PerfRings& rings, const os::Fd& cgroup) : rings_(rings), cgroup_(cgroup) {}

  /// Watches a CPU for a while from `now`, or only one thread on it if this user may not do more.
  /// It does nothing if that fails too.
  void watch(unsigned cpu, pid_t tid, Nanos now);
  /// Ends the watches that have not been asked for of late.
  void expire(Nanos now);

 private:
  struct Watch {
    os::Fd event;
    Nanos asked = 0;
  };

  /// Whether that watch is open.
  bool renew(unsigned cpu, pid_t tid, Nanos now);

  PerfRings& rings_;
  const os::Fd& cgroup_;
  std::map<std::pair<unsigned, pid_t>, Watch> watches_;
};

}  // namespace pmc::source
