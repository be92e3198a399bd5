// SPDX-License-Identifier: GPL-2.0-or-later
// What perf_event_open needs to know of a tracepoint.
#pragma once

#include <cstdint>
#include <optional>

namespace pmc::waits {

struct WakeupTracepoint {
  std::uint64_t id = 0;
  std::size_t tid_offset = 0;  ///< Of the woken thread, in a record.
};

/// sched_wakeup; nothing if this user cannot read tracefs.
std::optional<WakeupTracepoint> find_wakeup_tracepoint();

}  // namespace pmc::waits
