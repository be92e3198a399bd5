// SPDX-License-Identifier: GPL-2.0-or-later
// Which cgroup hierarchies this machine has, and where they are mounted.
#pragma once

#include <string>
#include <string_view>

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

}  // namespace pmc::os
