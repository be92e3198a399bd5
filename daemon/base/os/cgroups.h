// SPDX-License-Identifier: GPL-2.0-or-later
// Which cgroup hierarchies this machine has, and where they are mounted.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace pmc::os {

/// A v1 hierarchy is known by any of its controllers, or as "name=systemd". This stands for v2.
inline constexpr std::string_view kCgroupV2;
inline constexpr std::string_view kPerfController = "perf_event";

struct CgroupMount {
  std::string folder;  ///< Empty if the hierarchy is not mounted.
  std::string root;    ///< The cgroup that the folder shows; empty for the top.
};
CgroupMount find_cgroup_mount(std::string_view hierarchy);

/// A process's path in one hierarchy, from the text of its /proc/PID/cgroup; empty if there is none.
std::string cgroup_in(const std::string& membership, std::string_view hierarchy);

/// Whether perf_event is bound to a v1 hierarchy. Perf's records then name the cgroups of that one.
bool perf_uses_cgroup_v1();

/// Whether a sample that names no cgroup, or the top one, may be of a process in another.
bool samples_may_miss_cgroups();

using CgroupPaths = std::unordered_map<std::uint64_t, std::string>;

/// The path of each cgroup by its ID, in the v2 hierarchy and in perf_event's v1 hierarchy, as far as
/// they are mounted. It stops at 1 MiB, having taken those nearest the top.
CgroupPaths read_cgroup_paths();

/// The path of the cgroup with that ID, if the process is in it.
std::optional<std::string> read_cgroup_path(std::uint64_t id, std::uint32_t pid);

/// A process's cgroup in v2 or, if it is at the top there, in systemd's or perf_event's v1 hierarchy.
/// Empty if the process is gone.
std::string read_cgroup_of(std::uint32_t pid);

}  // namespace pmc::os
