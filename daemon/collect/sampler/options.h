// SPDX-License-Identifier: GPL-2.0-or-later
// What the user asked a sampler to do.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/cli/command.h"
#include "collect/source/source.h"
#include "events/plan.h"

namespace pmc::store {
class Builds;
}

namespace pmc::collect {

inline constexpr Nanos kDefaultWindow = 10 * kSecond;

/// How long after its end a window may wait for files.
struct Grace {
  Nanos names = 10 * kSecond;  ///< Then their code is stored as pending, and a later window names it.
  /// For unwind tables. Then the stacks that need them are cut short. It counts from when the user's files
  /// began to keep the readers busy, so many slow files cost no more than one.
  Nanos tables = 10 * kSecond;
  bool allows_late_names = false;
};
/// Windows that others rely on are soon due. A recording favours whole stacks. The default is for rows that
/// cannot be named later.
inline constexpr Grace kLiveGrace{500 * kMillisecond, 1500 * kMillisecond, true};
inline constexpr Grace kRecordingGrace{2 * kSecond, 5 * kSecond, true};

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
  Grace grace;
  bool meters_overhead = false;        ///< As the daemon does. It then has a cap, unless a rate is asked for.
  std::optional<double> max_overhead;  ///< The cap that was asked for, as a share of the machine.
  bool may_borrow = false;             ///< Take the counters from a running pmcd if need be.
  std::shared_ptr<store::Builds> builds;  ///< Where sampled files are kept, if anywhere.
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
