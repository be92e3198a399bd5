// SPDX-License-Identifier: GPL-2.0-or-later
// What the user asked a sampler to do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cli/command.h"
#include "collect/source/source.h"
#include "events/plan.h"

namespace pmc::collect {

inline constexpr Nanos kDefaultWindow = 10 * kSecond;

struct Options {
  events::Request request;
  source::Scope scope;
  source::StackSettings stacks;
  std::string source = "auto";
  std::string backend = "auto";
  Nanos rotate = kSecond;
  std::optional<Nanos> window;
  std::optional<Nanos> first_window;  ///< If given, windows begin this short and grow.
  std::optional<Nanos> duration;
  std::vector<std::string> debug_dirs;
  bool share_counters = false;  ///< Leave out msr, unless `backend` names it.
  bool keep_rows = false;       ///< Windows also list each sample.
  bool may_borrow = false;      ///< Take the counters from a running pmcd if need be.
};

/// A flag's number or time. Both throw UsageError if it is out of that range.
std::uint64_t count_between(const std::string& typed, std::uint64_t least, std::uint64_t most);
Nanos duration_between(const std::string& typed, Nanos least, Nanos most);

/// -p, -C and --cgroup.
void add_scope_flags(cli::Command& command, source::Scope& scope);

/// The flags that choose events and where they are sampled.
void add_sampling_flags(cli::Command& command, Options& options);

/// The flags that say how samples are gathered into windows, and those for stacks.
void add_window_flags(cli::Command& command, Options& options);

/// The flags for call stacks. The options hold the command's default.
void add_stack_flags(cli::Command& command, Options& options);

/// Throws UsageError for flags that contradict each other or name no event.
void check_options(const Options& options);

}  // namespace pmc::collect
