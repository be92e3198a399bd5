// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

namespace pmc::process {

using CgroupPaths = std::unordered_map<std::uint64_t, std::string>;

/// The path of each cgroup in the v2 hierarchy, by its ID; at most 65536. Empty if it is not mounted.
CgroupPaths read_cgroup_paths();

}  // namespace pmc::process
