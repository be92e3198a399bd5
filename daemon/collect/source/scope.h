// SPDX-License-Identifier: GPL-2.0-or-later
// What is to be sampled.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/os/fd.h"

namespace pmc::source {

struct Scope {
  /// These processes, their threads and their children; none for the whole machine.
  std::vector<std::uint32_t> pids;
  /// The one pid is a command that has yet to exec, and sampling begins when it does.
  bool before_exec = false;
  std::vector<unsigned> cpus;  ///< None for all.
  std::string cgroup;          ///< With its descendants; empty for all.

  [[nodiscard]] bool whole_machine() const { return pids.empty(); }
  [[nodiscard]] bool has_cpu(unsigned cpu) const;
};

/// Throws Error if a process, CPU or cgroup does not exist, and turns thread IDs into their processes'.
void check_scope(Scope& scope);

/// "the whole machine", "pid 42, on CPU 0-3".
std::string describe_scope(const Scope& scope);

/// Opens a cgroup v2 folder, named as in /proc/PID/cgroup or by its full path. Throws Error.
os::Fd open_cgroup(const std::string& name);

/// The same in the hierarchy that perf_event_open takes, which is a v1 one on some machines.
os::Fd open_perf_cgroup(const std::string& name);

/// Whether our /proc shows the kernel's own process IDs, rather than a container's.
bool in_first_pid_namespace();

}  // namespace pmc::source
