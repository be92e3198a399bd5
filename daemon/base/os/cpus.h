// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pmc::os {

inline constexpr unsigned kMaxCpus = 8192;

/// Reads a list such as "0,2-5" into sorted, distinct numbers; nothing if it is malformed.
std::optional<std::vector<unsigned>> parse_cpu_list(std::string_view list);

/// The reverse of parse_cpu_list.
std::string format_cpu_list(const std::vector<unsigned>& cpus);

std::vector<unsigned> online_cpus();
/// Those that are online, and those that are plugged in and could be.
std::vector<unsigned> present_cpus();
std::vector<unsigned> possible_cpus();

}  // namespace pmc::os
