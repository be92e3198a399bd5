// SPDX-License-Identifier: GPL-2.0-or-later
// Tells the time that a cgroup's quota has cost from other time on the run queue. The scheduler keeps a
// throttled thread queued, and says only for how long a cgroup's queues were stopped, summed over CPUs.
#pragma once

#include <unordered_map>

#include "base/model/record.h"
#include "collect/naming/io_pool.h"
#include "collect/tally.h"
#include "collect/waits/quota_watch.h"

namespace pmc::waits {

/// Moves these shares of threads' waits for a CPU to Wait::throttled, in the counts and in any rows.
void move_to_throttled(Tally& tally, const std::map<std::uint32_t, double>& shares);

class Throttling : NonCopyable {
 public:
  /// For the counting thread: it sees the records as soon as they are drained.
  void notice(const std::vector<Record>& records);
  /// For the writing thread: moves a part of the window's waits for a CPU to Wait::throttled.
  void split(Tally& tally);

 private:
  void notice(const Sample& sample);

  const std::shared_ptr<QuotaWatch> watch_ = std::make_shared<QuotaWatch>();
  collect::IoPool pool_;
  std::unordered_map<std::uint32_t, Nanos>
      noticed_;  ///< How long threads have been ready since the time below.
  Nanos noticed_since_ = 0;
  Nanos polled_at_ = 0;
};

}  // namespace pmc::waits
