// SPDX-License-Identifier: GPL-2.0-or-later
// The perf_event_open system call.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <string>

#include "base/model/event.h"
#include "base/os/fd.h"

namespace pmc::os {

/// Whether KVM hands the whole PMU to its guests (the mediated PMU). A hardware event that does not set
/// exclude_guest then keeps virtual machines from starting, and is refused while one runs.
bool guests_own_the_pmu();

/// Attributes that count `event` as `encoding` says. The caller adds what to do with the counts.
perf_event_attr perf_attributes(const Event& event, const Encoding& encoding);

/// Attributes of a software event that counts nothing, which any user who may use perf can open.
perf_event_attr dummy_attributes();

/// Returns no descriptor, with errno set, on failure. A PMU that cannot count in guests, as Apple's
/// cannot, refuses events without exclude_guest, so an unsupported event is tried again with it.
Fd open_perf_event(const perf_event_attr& attributes, pid_t pid, int cpu, int leader = -1,
                   unsigned long flags = 0);

/// "cause; remedy" for an errno value of open_perf_event.
std::string explain_perf_error(int error, bool whole_machine);

/// The same, for an event on a cgroup.
std::string explain_cgroup_error(int error);

/// Whether this process may count all that runs on a CPU. If not, errno says why.
bool may_count_whole_machine();

/// Throws Error unless it may.
void require_whole_machine();

/// kernel.perf_event_max_sample_rate. The kernel lowers it by itself when interrupts take long.
std::uint32_t highest_sample_rate();

/// The highest frequency that escapes the throttle under that limit. The kernel throttles an event
/// as soon as it reaches its share for one tick, so a frequency near the limit is throttled often.
inline std::uint32_t unthrottled_frequency(std::uint32_t limit) {
  return limit < 2 ? 1 : limit / 2;
}

/// Lifts the soft limit on open files, since perf takes one for each event, CPU and thread. Returns it.
std::size_t allow_many_files();

}  // namespace pmc::os
