// SPDX-License-Identifier: GPL-2.0-or-later
// Counts lost samples on a kernel without PERF_FORMAT_LOST.
#pragma once

#include <map>
#include <vector>

#include "base/model/record.h"

namespace pmc::source {

/// Such a kernel tells only how many records a CPU's ring has lost. They are shared among the events by
/// their samples in that ring since the loss before.
class RingLosses {
 public:
  explicit RingLosses(std::size_t events) : lost_(events) {}

  void take_sample(unsigned cpu, std::uint16_t event);
  /// `event` is the one whose record came next. It takes all if the ring has had no samples.
  void take_loss(unsigned cpu, std::uint16_t event, std::uint64_t records);
  /// Appends a Loss for each event that has had any since the last call.
  void report(Nanos time, std::vector<Record>& records);

 private:
  std::map<unsigned, std::vector<std::uint64_t>> samples_;  ///< By CPU and event.
  std::vector<std::uint64_t> lost_;
};

}  // namespace pmc::source
