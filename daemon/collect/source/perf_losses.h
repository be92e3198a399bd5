// SPDX-License-Identifier: GPL-2.0-or-later
// Counts lost samples on a kernel without PERF_FORMAT_LOST.
#pragma once

#include <map>
#include <vector>

#include "base/model/record.h"

namespace pmc::source {

/// Such a kernel tells only how many records a CPU's ring has lost. They are shared among the events by
/// their parts of that ring's records since the loss before.
class RingLosses {
 public:
  explicit RingLosses(std::size_t events) : lost_(events + 1) {}

  void take_sample(unsigned cpu, std::uint16_t event);
  /// A record that is no sample, such as a context switch.
  void take_other(unsigned cpu) { take_sample(cpu, static_cast<std::uint16_t>(lost_.size() - 1)); }
  /// `event` is the one whose record came next. It takes all if the ring has had no records.
  void take_loss(unsigned cpu, std::uint16_t event, std::uint64_t records);
  /// Appends a Loss for each event that has had any since the last call.
  void report(Nanos time, std::vector<Record>& records);

 private:
  std::map<unsigned, std::vector<std::uint64_t>> samples_;  ///< By CPU and event.
  std::vector<std::uint64_t> lost_;                         ///< By event, and last the other records.
};

}  // namespace pmc::source
