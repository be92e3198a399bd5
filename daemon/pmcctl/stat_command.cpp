// SPDX-License-Identifier: GPL-2.0-or-later
#include <fmt/core.h>

#include <memory>

#include "base/cli/command.h"
#include "base/os/output.h"
#include "base/os/perf_event.h"
#include "base/text/quantity.h"
#include "collect/markers/datagram.h"
#include "collect/sampler/loan.h"
#include "collect/sampler/options.h"
#include "pmcctl/stat/result.h"

namespace pmc::pmcctl {
namespace {

constexpr Nanos kShortestStatInterval = 10 * kMillisecond;

struct StatOptions {
  events::Request request{.purpose = events::Purpose::count};
  source::Scope scope;
  bool all = false;
  counting::Schedule schedule;
  std::vector<std::string> between;
  std::string format = "text";
  std::string output;
  std::string dir;
  std::vector<std::string> command;

  [[nodiscard]] bool whole_machine() const { return all || !scope.cpus.empty() || !scope.cgroup.empty(); }
  [[nodiscard]] bool counts_command() const { return !whole_machine() && scope.pids.empty(); }
};

void check_between(StatOptions& options) {
  if (options.between.empty()) return;
  if (options.between.size() != 2 || options.between[0] == options.between[1]) {
    throw UsageError("--between takes two different markers, once", "write it like --between begin end");
  }
  if (options.command.empty())
    throw UsageError("--between needs a command to send the markers", "add one after --");
  for (const std::string& name : options.between) markers::check_marker_name(name);
  options.schedule.between = {options.between[0], options.between[1]};
}

void check_stat_options(StatOptions& options) {
  if (options.counts_command() && options.command.empty()) {
    throw UsageError("nothing to count", "give a command after --, or -p PID, or -a for the whole machine");
  }
  if (!options.scope.pids.empty() && options.whole_machine()) {
    throw UsageError("-p counts processes wherever they run", "leave out -a, --cpus and --cgroup");
  }
  if (options.schedule.duration && !options.command.empty()) {
    throw UsageError("--duration and a command would both end the count", "give one of them");
  }
  check_between(options);
  if (options.request.events.empty()) options.request.events = {"overview", "software"};
}

/// `first` is whether it is the first result, which carries the columns' titles.
std::string render_stat(const StatOptions& options, const counting::Result& result, bool first) {
  if (options.format == "json") return counting::stat_json(result);
  if (options.format == "csv") return counting::stat_csv(result, first);
  return options.schedule.interval ? counting::interval_text(result, first) : counting::stat_text(result);
}

os::Child::Options stat_child_options(const StatOptions& options,
                                      const std::optional<markers::Receiver>& receiver) {
  os::Child::Options child{.stdout_to_stderr =
                               options.format != "text" && (options.output.empty() || options.output == "-")};
  if (options.schedule.between && receiver) {
    child.environment = options.schedule.between->environment();
    child.environment.push_back(receiver->environment());
  }
  return child;
}

/// What a reader must know of counts that are not all that they seem.
std::vector<std::string> caveats_of(const counting::Session& session, const counting::Stretch& stretch) {
  std::vector<std::string> notes;
  if (session.rejoined())
    notes.emplace_back("setuid and setgid programs were counted from a moment after their start");
  const counting::Reading worst = std::ranges::max(stretch.readings.events, {}, &counting::Reading::hidden);
  if (worst.hidden > worst.enabled / 20) {
    notes.push_back(fmt::format(
        "only the clocks include {} of CPU time in setuid or setgid programs, or in tasks that were ending",
        text::format_duration(worst.hidden)));
  }
  return notes;
}

os::Ending count_and_print(const StatOptions& options, os::Child* child, markers::Receiver* receiver) {
  const std::string subject =
      options.counts_command() ? options.command.front() : source::describe_scope(options.scope);
  os::Output output(options.output.empty() ? "-" : options.output, os::Output::Readers::usual);
  os::SignalRelay signals(child);
  source::Scope scope = options.scope;
  if (options.counts_command()) {
    scope = {.pids = {static_cast<std::uint32_t>(child->pid())}, .before_exec = true};
  }
  if (scope.whole_machine()) os::require_whole_machine();
  events::Plan plan = events::plan(options.request, {});
  counting::Counters counters(plan.events, scope);
  for (const std::string& line : events::describe_missing(plan.missing)) cli::tell(line);
  std::ranges::move(counters.notes(), std::back_inserter(plan.notes));
  for (const std::string& note : plan.notes) cli::tell(note);

  counting::Session session(counters, scope, options.schedule, child, receiver);
  bool first = true;
  const auto print = [&](const counting::Stretch& stretch) {
    output.write(
        render_stat(options, counting::make_result(plan, subject, stretch), std::exchange(first, false)));
  };
  counting::Stretch last;
  try {
    last = session.run(signals, print);
  } catch (const os::ExecError&) {
    throw;
  } catch (const os::ReaderGone&) {
    if (child != nullptr) kill(child->pid(), SIGTERM);  // As a pipeline would.
    throw;
  } catch (const Error&) {
    signals.wait();  // Our failure is not the command's.
    throw;
  }
  os::Ending ending = signals.wait().value_or(os::Ending{});

  const auto note = [&](const std::string& line) { cli::tell(plan.notes.emplace_back(line)); };
  for (const std::string& line : caveats_of(session, last)) note(line);
  if (last.unfinished)
    note(fmt::format("no marker '{}' ended the last region, so it ran on", options.between[1]));
  if (options.schedule.between && last.regions == 0) {
    cli::tell(
        fmt::format("the command sent no marker '{0}'; let it call pmcsample_mark(\"{0}\"), as you or root",
                    options.between[0]));
    if (ending.status == 0) ending.status = EXIT_FAILURE;
    return ending;
  }
  print(last);
  return ending;
}

os::Ending run_stat(StatOptions& options) {
  check_stat_options(options);
  const bool hardware = events::needs(options.request).hardware;
  source::check_scope(options.scope);
  std::optional<markers::Receiver> receiver;
  if (options.schedule.between) receiver.emplace();
  std::optional<os::Child> child;
  if (!options.command.empty()) child.emplace(options.command, stat_child_options(options, receiver));
  std::optional<collect::Loan> loan;
  if (hardware) loan.emplace(collect::Loan::Need::counters);
  return count_and_print(options, child ? &*child : nullptr, receiver ? &*receiver : nullptr);
}

}  // namespace

void add_stat_command(cli::Command& program) {
  const auto options = std::make_shared<StatOptions>();
  cli::Command command = program.subcommand("stat", "Count events exactly, for a command or the machine");
  command.option("-e,--events", "LIST", "Events or presets; see pmcctl list (default: overview,software)",
                 options->request.events);
  command.flag("--strict", options->request.strict, "Fail if an event is missing");
  command.flag("-a,--all", options->all, "Count the whole machine");
  collect::add_scope_flags(command, options->scope);
  command.option("--duration", "TIME", "Stop after this long", [options](const std::string& given) {
    options->schedule.duration = text::parse_duration(given);
  });
  command.option("-I,--interval", "TIME", "Print the counts of each such interval",
                 [options](const std::string& given) {
                   const Nanos interval = text::parse_duration(given);
                   if (interval < kShortestStatInterval)
                     throw UsageError(given + " is too short", "give 10ms or more");
                   options->schedule.interval = interval;
                 });
  command.words("--between", "MARK", 2, "Count only from the command's first marker to its second",
                options->between);
  command.choice("--format", {"text", "json", "csv"}, "The output's form", options->format);
  command.option("-o,--output", "FILE", "Write the result here, not to standard output", options->output);
  command.option("--dir", "DIR", "Ignored: counts are not stored", options->dir);
  command.trailing("COMMAND", "What to run and count, with its children", options->command);
  command.examples(
      "  pmcctl stat -- gzip -k big.log\n"
      "  pmcctl stat -a -e cache --interval 1s\n"
      "  pmcctl stat -e instructions:u --between begin end -- ./bench");
  command.action([options] { return run_stat(*options).pass_on(); });
}

}  // namespace pmc::pmcctl
