// SPDX-License-Identifier: GPL-2.0-or-later
// Where wake-ups cannot be traced, a thread's time on the run queue comes from its schedstat. What preemption
// does not explain of that is shared among the waits that the thread has just ended.
#pragma once

#include <span>
#include <unordered_map>

#include "collect/waits/hook.h"

namespace pmc::waits {

/// The total of a thread, or nothing. It takes none of the process's sleeping locks.
std::optional<Nanos> read_run_delay(std::uint32_t pid, std::uint32_t tid);

class RunDelays {
 public:
  using Reader = std::function<std::optional<Nanos>(std::uint32_t pid, std::uint32_t tid)>;
  explicit RunDelays(Reader read = read_run_delay) : read_(std::move(read)) {}

  void begin_thread(std::uint32_t tid) { threads_[tid] = {}; }
  void end_thread(std::uint32_t tid) { threads_.erase(tid); }
  void clear() { threads_.clear(); }
  /// Moves the waits' `ready` forward.
  void share_out(std::span<EndedWait> waits);

 private:
  struct Thread {
    Nanos read = 0;
    double owed = 0;  ///< It falls below 0 when a short wait is sampled, and weighs more than its length.
  };

  void share_among(std::span<EndedWait* const> waits);

  Reader read_;
  std::unordered_map<std::uint32_t, Thread> threads_;
};

}  // namespace pmc::waits
