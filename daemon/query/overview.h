// SPDX-License-Identifier: GPL-2.0-or-later
// What a scan learns beside the samples themselves: the head of every report.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/model/window.h"
#include "query/hit.h"
#include "query/outcomes.h"

namespace pmc::query {

/// One module's samples that have no function name.
struct Unnamed {
  std::string module;
  std::string reason;  ///< With the remedy; may be empty.
  Amount amount;
  bool known = true;  ///< If not, even the module has no name.
};

struct EventOverview : EventCounters {
  std::string name;
  Unit unit = Unit::count;
  std::vector<EventKind> kinds;  ///< More than one if runs sampled it differently.
  Amount amount;                 ///< What passed the filter.
  Amount unfiltered;
  std::uint64_t unfiltered_unsampled = 0;  ///< The part of its total that is in [unsampled].
  Amount idle;                             ///< What idle CPUs took, if that is left out of all else.
  Amount idle_threads;                     ///< Likewise for the waits of idle threads, if those are folded.
  double active_seconds = 0;
  bool unclocked = false;  ///< It counted in some window without a turn clock.
  bool auxiliary = false;  ///< It is read only for the metrics and verdicts that it yields, and is not shown.

  // Parts of `amount`.
  Amount interrupts_off;
  Amount preemption_off;
  Amount folded;
  Amount unsampled;
  Amount unknown_process;
  Amount nameless;    ///< Without the name of its process, its module or its function.
  Amount with_stack;  ///< These two are 0 unless the scan asked for callers.
  Amount truncated;
  Outcomes outcomes;             ///< If `amount` counts operations. `unfiltered` always counts samples.
  std::vector<Unnamed> unnamed;  ///< The largest first.

  /// Of the samples that have a stack.
  [[nodiscard]] double whole_share() const;
  /// Whether its samples name the very instruction.
  [[nodiscard]] bool precise() const;
  /// With those that were lost or are left out.
  [[nodiscard]] std::uint64_t samples_taken() const {
    return all_lost() + unfiltered.samples + idle.samples + idle_threads.samples;
  }
};

struct HostCpuTime {
  std::string host;
  CpuTime time;
};

/// A stretch without samples, or a step of the clock, which has a negative duration if it went back.
struct HostGap {
  std::string host;
  Gap gap;
};

struct Overview {
  WallTime from = 0;  ///< What is really covered; if nothing is, both are a time of the range.
  WallTime to = 0;
  double sampled_seconds = 0;
  std::uint64_t windows = 0;  ///< As the sampler cut them.
  /// Of a preview: how many stored windows it has read, and how many the range has. Otherwise both are 0.
  std::pair<std::size_t, std::size_t> preview;
  RollupLevel coarsest = RollupLevel::window;
  Population population = Population::samples;
  std::string filter;         ///< In words; empty for none.
  bool stalls_first = false;  ///< See surveys_machine().

  std::vector<SelectedRun> runs;
  std::vector<EventOverview> events;
  std::vector<HostCpuTime> cpu_times;
  std::vector<HostGap> gaps;
  std::vector<Marker> markers;
  bool more_markers = false;  ///< Earlier ones were left out.
  WindowCounters counters;
  std::uint64_t work = 0;  ///< What the scan cost, in hits, whether or not the filter kept them.

  std::vector<std::string> notes;     ///< What a reader of the figures should know.
  std::vector<std::string> warnings;  ///< Why the figures may not be what was asked for.

  /// The parts of the filter that no name matched, such as "module 'libc'", each with its warning.
  std::map<std::string, std::string> unmatched;

  [[nodiscard]] bool several_hosts() const;
  [[nodiscard]] bool has_stacks() const;
  [[nodiscard]] bool has_waits() const;
  /// Whether every run could tell that interrupts, or preemption, were off.
  [[nodiscard]] bool sees_interrupts() const;
  [[nodiscard]] bool sees_preemption() const;
  /// The events that a run could not have, each once.
  [[nodiscard]] std::vector<MissingEvent> missing() const;
  /// The same in words, with a line for each reason.
  [[nodiscard]] std::vector<std::string> describe_missing() const;
};

/// The command line that a run recorded; empty if its scope was anything else.
std::string_view command_of(const Run& run);

inline constexpr const char* kUnknownProcessReason =
    "it ended before it could be read, or is outside this PID namespace; sample as root on the host";

inline constexpr const char* kSkidWarning =
    "sampling was not precise, so samples skid: each lands some instructions after the one that caused it";

/// For a view of single instructions or lines: adds kSkidWarning, unless every event was precise.
void warn_of_skid(Overview& overview);

inline double per_second(const Amount& amount, double seconds) {
  return seconds > 0 ? static_cast<double>(amount.total) / seconds : 0;
}

}  // namespace pmc::query
