// SPDX-License-Identifier: GPL-2.0-or-later
// Tells the time that a cgroup's quota has cost from other time on the run queue. The scheduler keeps a
// throttled thread queued, and says only for how long a cgroup's queues were stopped, summed over CPUs.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_set>

#include "base/model/record.h"
#include "collect/naming/io_pool.h"
#include "collect/tally.h"

namespace pmc::waits {

/// What one cgroup with a quota has been through.
struct QuotaUse {
  Nanos stopped = 0;  ///< Its queues' time, summed over CPUs.
  Nanos granted = 0;  ///< The CPU time that it had in the periods in which it was stopped.
};

/// How long its threads were throttled. They were ready for `ready` in all, and that on `cpus` CPUs.
Nanos throttled_time(const QuotaUse& use, Nanos ready, std::size_t threads, std::size_t cpus);

/// Moves these shares of threads' waits for a CPU to Wait::throttled, in the counts and in any rows.
void move_to_throttled(Tally& tally, const std::map<std::uint32_t, double>& shares);

class Throttling : NonCopyable {
 public:
  Throttling();

  /// For the counting thread: it sees the records as soon as they are drained.
  void notice(const std::vector<Record>& records);
  /// For the writing thread: moves a part of the window's waits for a CPU to Wait::throttled.
  void split(Tally& tally);

 private:
  class Watch;
  void notice(const Sample& sample);

  std::shared_ptr<Watch> watch_;
  collect::IoPool pool_;
  std::unordered_set<std::uint32_t> noticed_;  ///< Threads, since the time below.
  Nanos noticed_since_ = 0;
};

}  // namespace pmc::waits
