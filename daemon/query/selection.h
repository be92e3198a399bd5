// SPDX-License-Identifier: GPL-2.0-or-later
// Which samples a question is about, as the user put it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/model/frame.h"

namespace pmc::query {

/// A sample passes if it matches one entry of each list that has any. In names, `*` matches anything.
struct Filter {
  std::vector<std::string> events;
  std::vector<std::uint32_t> pids;
  std::vector<std::string> processes;
  std::vector<std::string> modules;    ///< "NAME", or "NAME@BUILD" with the start of a build's ID.
  std::vector<std::string> functions;  ///< Whole, or without its parameters.
  std::vector<std::string> cgroups;    ///< Each with those below it.
  std::vector<std::string> containers;
  bool idle = false;  ///< Whether the samples of idle CPUs count at all.
};

struct Selection {
  std::vector<std::string> dirs;
  std::string since;  ///< These three are empty for no limit.
  std::string until;
  std::string run;  ///< A run's number, a range such as "1-5", or "last".
  Filter filter;
  std::vector<std::string> debug_dirs;  ///< May hold names for code that was stored without any.
};

/// "ns::f" for "ns::f(int) const".
std::string_view without_parameters(std::string_view name);

// Each is true for an empty list, too.
bool matches_name(const std::vector<std::string>& patterns, std::string_view name);
bool matches_event(const std::vector<std::string>& patterns, std::string_view name);
bool matches_module(const std::vector<std::string>& patterns, const Module& module);
bool matches_function(const std::vector<std::string>& patterns, std::string_view name);
bool matches_cgroup(const std::vector<std::string>& patterns, std::string_view path);

/// What tells a module's builds apart: the start of its build ID or content hash.
std::string build_label(const Module& module);

/// The filters on samples, as flags: "--module libc.so.6 --pid 42". Empty if there is none.
std::string describe(const Filter& filter);

}  // namespace pmc::query
