// SPDX-License-Identifier: GPL-2.0-or-later
// Processes and their descendants, as /proc shows them now.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/model/basics.h"

namespace pmc::os {

/// "/proc/PID/" followed by `entry`.
std::string proc_path(std::uint32_t pid, std::string_view entry);

/// The entries of a folder, without "." and "..".
std::vector<std::string> list_folder(const std::string& path);

/// The IDs that a folder of /proc lists.
std::vector<std::uint32_t> numbered_entries(const std::string& path);

/// The threads that a process has now.
std::vector<std::uint32_t> threads_of(std::uint32_t pid);

/// The effective user of a process; nothing if it is gone. It takes none of the process's sleeping locks.
std::optional<std::uint32_t> user_of(std::uint32_t pid);

/// The processes and their descendants, each parent before its children.
std::vector<std::uint32_t> with_descendants(std::vector<std::uint32_t> pids);

struct CpuUsage {
  Nanos user = 0;
  Nanos kernel = 0;

  [[nodiscard]] Nanos both() const { return user + kernel; }
};

struct ProcessStat {
  bool zombie = false;       ///< Its first thread has ended.
  bool only_forked = false;  ///< It has made no exec.
  std::uint32_t parent = 0;
  Nanos started = 0;              ///< On CLOCK_BOOTTIME, rounded down to a clock tick.
  CpuUsage usage;                 ///< With that of the children that it has reaped.
  std::uint64_t start_stack = 0;  ///< 0 unless this user may trace it.
  bool runnable = false;
  bool kernel_thread = false;
  std::uint32_t cpu = 0;  ///< The last that it ran on.
};

/// From the text of a process's or a thread's stat.
std::optional<ProcessStat> parse_stat(std::string_view stat);

/// From /proc/PID/stat; nothing if the process is gone.
std::optional<ProcessStat> read_stat(std::uint32_t pid);

/// The CPU time of the processes, their descendants, and all that those have reaped. The kernel keeps it
/// for setuid programs too. It is exact for a child of ours that has ended and is not yet reaped. For
/// each other process it reads up to kUsageResolution low.
CpuUsage usage_of_trees(const std::vector<std::uint32_t>& pids);
inline constexpr Nanos kUsageResolution = 40 * kMillisecond;

/// Whether events followed a command for so little of its CPU time that it must be a setuid program itself.
inline bool followed_only_to_exec(Nanos followed, Nanos used) {
  return 50 * followed < used;
}

}  // namespace pmc::os
