// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/sampler/options.h"

#include <fmt/core.h>
#include <pmcsample/stacks.h>

#include <sstream>

#include "base/model/error.h"
#include "base/os/cpus.h"
#include "base/text/quantity.h"
#include "base/text/suggest.h"

namespace pmc::collect {

std::uint64_t count_between(const std::string& typed, std::uint64_t least, std::uint64_t most) {
  const std::uint64_t count = text::parse_count(typed);
  if (count >= least && count <= most) return count;
  throw UsageError(typed + " is out of range", fmt::format("choose from {} to {}", least, most));
}

Nanos duration_between(const std::string& typed, Nanos least, Nanos most) {
  const Nanos duration = text::parse_duration(typed);
  if (duration >= least && duration <= most) return duration;
  throw UsageError(typed + " is out of range",
                   "choose from " + text::format_duration(least) + " to " + text::format_duration(most));
}

namespace {

void add_pids(const std::string& list, std::vector<std::uint32_t>& pids) {
  // Blanks part them too, as in the output of pidof.
  std::string spaced = list;
  std::replace(spaced.begin(), spaced.end(), ',', ' ');
  std::istringstream words(spaced);
  const std::size_t before = pids.size();
  for (std::string word; words >> word;)
    pids.push_back(static_cast<std::uint32_t>(count_between(word, 1, INT32_MAX)));
  if (pids.size() == before) throw UsageError("no process ID given", "look it up with ps");
}

}  // namespace

void add_scope_flags(cli::Command& command, source::Scope& scope) {
  command.option("-p,--pid", "LIST", "Only these processes, their threads and the children that they start",
                 [&scope](const std::string& typed) { add_pids(typed, scope.pids); });
  command.option("-C,--cpus", "LIST", "Only these CPUs, as in 0,2-5", [&scope](const std::string& typed) {
    const auto cpus = os::parse_cpu_list(typed);
    if (!cpus) throw UsageError("'" + typed + "' is not a list of CPUs", "write one like 0,2-5");
    scope.cpus = *cpus;
  });
  command.option("--cgroup", "PATH", "Only this cgroup and those below it", scope.cgroup);
}

void add_sampling_flags(cli::Command& command, Options& options) {
  command.option("-e,--events", "LIST", "Events or presets, with commas between; see pmcctl list",
                 options.request.events);
  command.option("-F,--frequency", "HZ", "Samples a second for each event on a busy CPU (997)",
                 [&options](const std::string& typed) {
                   options.request.frequency =
                       static_cast<std::uint32_t>(count_between(typed, 1, PMCS_MAX_FREQUENCY));
                   options.request.period = 0;
                 });
  command.option("-c,--period", "N", "Sample every N events instead", [&options](const std::string& typed) {
    options.request.period = count_between(typed, 1, PMCS_MAX_PERIOD);
  });
  command.flag("--strict", options.request.strict, "Fail if this machine lacks one of the events");
  add_scope_flags(command, options.scope);
  command.choice("--source", {"auto", "kmod", "perf"}, "The module, or perf_event_open (auto)",
                 options.source);
  command.choice("--backend", {"auto", "msr", "kernel", "timer"}, "How the module samples (auto)",
                 options.backend);
  command.option("--duration", "TIME", "Stop sampling after this long", [&options](const std::string& typed) {
    options.duration = duration_between(typed, kMillisecond, 3650 * kDay);
  });
  command.option("--debug-dir", "DIR", "Also look for debug data in this folder or file; may repeat",
                 options.debug_dirs);
}

void add_window_flags(cli::Command& command, Options& options) {
  add_stack_flags(command, options);
  command.flag("-b,--branches", options.request.branches, "Take the CPU's last branches with each sample");
  command.option("--rotate", "TIME", "Each group's turn when events outnumber counters (1s)",
                 [&options](const std::string& typed) {
                   options.rotate = duration_between(typed, 10 * kMillisecond, kHour);
                 });
  command.option("--window", "TIME", "How finely history is kept (10s)",
                 [&options](const std::string& typed) {
                   options.window = duration_between(typed, 50 * kMillisecond, kHour);
                 });
}

void add_stack_flags(cli::Command& command, Options& options) {
  source::StackSettings& stacks = options.stacks;
  const std::vector<std::string> modes{"none", "fp", "unwind"};  // In the order of their numbers.
  command.option("--stacks", "none|fp|unwind",
                 "Call stacks: by frame pointer, or by unwind tables (" +
                     modes.at(static_cast<std::size_t>(stacks.mode)) + ")",
                 [&stacks, modes](const std::string& typed) {
                   const auto found =
                       std::find(modes.begin(), modes.end(), typed == "dwarf" ? "unwind" : typed);
                   if (found == modes.end()) {
                     throw UsageError("'" + typed + "' is not one of none|fp|unwind",
                                      text::suggestion(typed, modes, "choose one of them"));
                   }
                   stacks.mode = static_cast<source::StackSettings::Mode>(found - modes.begin());
                 });
  command.option("--stack-depth", "N", "The most frames of a stack (1024)",
                 [&stacks](const std::string& typed) {
                   stacks.depth = static_cast<std::uint32_t>(count_between(typed, 2, PMCS_MAX_DEPTH));
                 });
  command.option("--stack-bytes", "SIZE", "The most of a stack that is copied for unwinding (32 to 256KiB)",
                 [&stacks](const std::string& typed) {
                   const std::string bytes = std::to_string(text::parse_size(typed));
                   stacks.bytes = static_cast<std::uint32_t>(count_between(bytes, 256, PMCS_MAX_SLICE_BYTES));
                 });
}

void check_options(const Options& options) {
  events::needs(options.request);
  if (options.source == "perf" && options.backend != "auto") {
    throw UsageError("--backend is for the module, not for --source perf", "leave one of them out");
  }
  if (!options.scope.pids.empty() && !options.scope.cgroup.empty()) {
    throw UsageError("--pid and --cgroup cannot be combined",
                     "sample the cgroup, and give --pid to the report");
  }
}

}  // namespace pmc::collect
