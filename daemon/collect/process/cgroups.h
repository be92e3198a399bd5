// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

namespace pmc::process {

using CgroupPaths = std::unordered_map<std::uint64_t, std::string>;

/// The path of each cgroup by its ID, in the v2 hierarchy and in perf_event's v1 hierarchy, as far as
/// they are mounted; at most 65536.
CgroupPaths read_cgroup_paths();

/// A process's cgroup in v2 or, if it is at the top there, in systemd's or perf_event's v1 hierarchy.
/// Empty if the process is gone.
std::string read_cgroup_of(std::uint32_t pid);

}  // namespace pmc::process
