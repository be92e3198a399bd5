// SPDX-License-Identifier: GPL-2.0-or-later
// What events that follow threads have counted and not sampled: the last part of a period in each thread,
// which for a short one is all of it. For a command, also the CPU time that no such event can see.
#pragma once

#include <optional>
#include <vector>

#include "base/os/process_tree.h"
#include "collect/source/source.h"

namespace pmc::source {

class Shortfall {
 public:
  /// Since the start. Read it before the drain that comes before report_counters(), so that no sample is
  /// outstanding.
  struct Totals {
    std::vector<std::uint64_t> counted;  ///< By event.
    Nanos followed = 0;                  ///< The CPU time of the threads, while they had the events.
    std::optional<os::CpuUsage> usage;   ///< The kernel's own account of a command.
  };

  Shortfall(const std::vector<Event>& events, unsigned cpus);

  void add(const Sample& sample);
  /// Appends an Unsampled for each event that has fallen further short, and at the `last` call a
  /// Disturbance if most of the command was out of reach.
  void report_counters(Nanos time, const Totals& totals, bool last, std::vector<Record>& records);

 private:
  struct EventState {
    Event event;
    std::uint64_t accounted = 0;  ///< By samples, or as unsampled.
    std::uint64_t last_weight = 0;
  };

  std::vector<EventState> event_states_;
  unsigned cpus_;
  Nanos started_;
};

}  // namespace pmc::source
