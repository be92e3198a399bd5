// SPDX-License-Identifier: GPL-2.0-or-later
// What the scheduler has accounted to a thread.
#pragma once

#include <optional>

#include "base/model/basics.h"

namespace pmc::waits {

/// It changes whenever the thread runs.
struct Schedstat {
  Nanos ran = 0;
  Nanos run_delay = 0;  ///< Its time on a run queue.
  std::uint64_t turns = 0;
  bool operator==(const Schedstat&) const = default;
};

/// Nothing if the thread is gone, or the kernel does not say. It takes none of the process's sleeping locks.
std::optional<Schedstat> read_schedstat(std::uint32_t pid, std::uint32_t tid);

}  // namespace pmc::waits
