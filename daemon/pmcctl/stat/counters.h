// SPDX-License-Identifier: GPL-2.0-or-later
// Counting events through perf_event_open, which extends each counter to 64 bits.
#pragma once

#include <vector>

#include "base/model/event.h"
#include "base/os/fd.h"
#include "collect/source/scope.h"
#include "pmcctl/stat/reading.h"
#include "pmcctl/stat/wait_total.h"

namespace pmc::counting {

class Counters {
 public:
  /// They count from now on, or from the exec if the scope says so. Throws Error.
  Counters(const std::vector<Event>& events, const source::Scope& scope);

  /// Everything since they were made. A command's clocks include the time that no counter could follow.
  [[nodiscard]] Readings read();
  /// The same without that time, which is known only roughly while the command runs.
  [[nodiscard]] Readings read_counters() const;

  [[nodiscard]] std::vector<std::string> notes() const {
    return waits_ ? waits_->notes() : std::vector<std::string>();
  }

  /// Counts on a CPU that has come online. Throws Error.
  void add_cpu(unsigned cpu);
  /// Counts a process that has lost its counters. Returns false if it is ending, or out of reach.
  bool rejoin(std::uint32_t pid);

 private:
  /// One event on one thread or CPU. A thread on a hybrid CPU takes a descriptor for each type of core.
  using Counter = std::vector<os::Fd>;

  std::vector<Event> kinds_;
  source::Scope scope_;
  os::Fd cgroup_;
  std::vector<std::vector<Counter>> events_;
  std::unique_ptr<WaitTotal> waits_;
  Nanos hidden_ = 0;
  Nanos made_ = 0;
};

}  // namespace pmc::counting
