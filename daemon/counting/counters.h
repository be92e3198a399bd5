// SPDX-License-Identifier: GPL-2.0-or-later
// Counting events through perf_event_open, which extends each counter to 64 bits.
#pragma once

#include <vector>

#include "counting/reading.h"
#include "model/event.h"
#include "os/fd.h"
#include "source/scope.h"

namespace pmc::counting {

class Counters {
 public:
  /// They count from now on, or from the exec if the scope says so. Throws Error.
  Counters(const std::vector<Event>& events, const source::Scope& scope);

  /// Everything since they were made.
  [[nodiscard]] Readings read() const;

 private:
  /// One event on one thread or CPU. A thread on a hybrid CPU takes a descriptor for each type of core.
  using Counter = std::vector<os::Fd>;

  std::vector<std::vector<Counter>> events_;
  Nanos made_ = 0;
};

}  // namespace pmc::counting
