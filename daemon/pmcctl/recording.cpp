// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/recording.h"

#include <fmt/format.h>

#include <csignal>
#include <future>
#include <map>

#include "base/os/clock.h"
#include "base/os/output.h"
#include "base/os/process_end.h"
#include "base/text/quantity.h"
#include "collect/process/script.h"
#include "events/topdown/event_names.h"

namespace pmc::pmcctl {
namespace {

/// How long a command that was asked to end may take.
constexpr Nanos kGrace = 5 * kSecond;
/// How long the end waits for names. A recording that a signal has ended waits only Patience::kLeast.
constexpr Nanos kNamingPatience = 30 * kSecond;
constexpr Nanos kFirstWindow = 250 * kMillisecond;
constexpr double kUnsampledWorthTelling = 0.05;

/// What a recording tells its user at the end.
class RecordingSummary {
 public:
  void add(const Window& window) {
    std::vector<Sums*> sums;
    for (const EventSpan& event : window.events) sums.push_back(&events_[event.kind.name]);
    for (const Count& count : window.counts) {
      sums[count.key.event]->total += static_cast<double>(count.total);
      if (count.samples == 0) sums[count.key.event]->unsampled += static_cast<double>(count.total);
    }
    for (const Gap& gap : window.gaps) gaps_[gap.reason] += gap.duration;
    add_notes(notes_, window.notes);
  }

  /// "1234 samples, 0 lost", and what else the user must know of them.
  [[nodiscard]] std::vector<std::string> lines(const collect::Totals& totals, bool trace) const {
    std::vector<std::string> lines{describe_totals(totals)};
    for (const auto& [name, sums] : events_) {
      if (sums.unsampled <= kUnsampledWorthTelling * sums.total || events::topdown::is_auxiliary(name))
        continue;
      std::string& line = lines.emplace_back(
          fmt::format("{:.0f}% of {} has no samples", 100 * sums.unsampled / sums.total, name));
      if (!trace) line += ", and is in the row [unsampled]";
      if (!trace && geteuid() != 0) line += "; record as root to see it";
    }
    for (const auto& [reason, duration] : gaps_) {
      lines.push_back(fmt::format("no samples for {}: {}", text::format_duration(duration), reason));
    }
    lines.insert(lines.end(), notes_.begin(), notes_.end());
    return lines;
  }

 private:
  struct Sums {
    double total = 0;
    double unsampled = 0;
  };

  std::map<std::string, Sums> events_;
  std::map<std::string, Nanos> gaps_;  ///< By reason.
  std::vector<std::string> notes_;
};

/// The command without its arguments, which may hold secrets.
std::string stored_command(const std::vector<std::string>& words) {
  constexpr std::size_t kLongest = 200;
  const std::string script = process::script_in(words);
  return process_name(words.front().substr(0, kLongest), script) +
         (words.size() > (script.empty() ? 1 : 2) ? " ..." : "");
}

void check_subject(const collect::Options& options, const Subject& subject) {
  const source::Scope& scope = options.scope;
  if (subject.whole_machine && !scope.pids.empty()) {
    throw UsageError("-a and --pid cannot be combined", "leave one of them out");
  }
  if (subject.command.empty() && !subject.whole_machine && scope.pids.empty() && scope.cpus.empty() &&
      scope.cgroup.empty()) {
    throw UsageError("nothing to sample", "give a command after --, or -p PID, or -a for the whole machine");
  }
}

}  // namespace

void add_subject_flags(cli::Command& command, Subject& subject) {
  command.flag("-a,--all-cpus", subject.whole_machine, "The whole machine, for as long as the command runs");
  command.trailing("COMMAND", "The command to run, after --", subject.command);
}

Recording::Recording(collect::Options options, const Subject& subject) : options_(std::move(options)) {
  check_options(options_);
  check_subject(options_, subject);
  options_.may_borrow = true;
  // A comparison needs several windows, and a recorder that is killed loses its open one.
  if (!options_.window) options_.first_window = kFirstWindow;
  source::Scope& scope = options_.scope;
  if (!subject.command.empty()) {
    child_.emplace(subject.command,
                   os::Child::Options{{receivers_.emplace_back().environment()}, subject.stdout_is_ours});
    scope.before_exec = !subject.whole_machine && scope.pids.empty() && scope.cgroup.empty();
    if (scope.before_exec) scope.pids = {static_cast<std::uint32_t>(child_->pid())};
  }
  signals_.emplace(child_ ? &*child_ : nullptr);
  collect::Choice choice = choose(options_);
  scope = choice.scope;
  run_ = choice.run;
  if (scope.before_exec) run_.scope = stored_command(subject.command) + " (" + run_.scope + ")";
  events_ = choice.plan.events;
  choice_ = std::move(choice);
}

void Recording::watch_for_end(os::Poller& poller, std::list<os::Fd>& processes) {
  signals_->watch(poller, [this] { over_ = true; });
  if (child_) return;
  for (const std::uint32_t pid : options_.scope.pids) {
    os::Fd process = os::watch_process(static_cast<pid_t>(pid));
    if (!process) continue;
    const auto at = processes.insert(processes.end(), std::move(process));
    poller.watch(at->get(), [this, &poller, &processes, at] {
      poller.forget(at->get());
      processes.erase(at);
      over_ = over_ || processes.empty();
    });
  }
  over_ = !options_.scope.pids.empty() && processes.empty();
}

void Recording::wait_for_end(collect::Sampler& sampler, const Hooks& hooks) {
  const Nanos started = os::monotonic_now();
  os::Poller poller;
  std::list<os::Fd> processes;
  watch_for_end(poller, processes);
  poller.watch(sampler.failure_fd(), [this] { over_ = true; });
  for (markers::Receiver& receiver : receivers_) {
    poller.watch(receiver.fd(),
                 [this, &sampler, &receiver] { sampler.mark(receipts_.hold(receiver.drain())); });
  }

  const Nanos deadline = options_.duration ? started + *options_.duration : INT64_MAX;
  Nanos next_progress = hooks.progress ? started + kSecond : INT64_MAX;
  for (Nanos now = started; !over_ && now < deadline; now = os::monotonic_now()) {
    if (now >= next_progress) {
      hooks.progress(now - started, sampler.totals());
      next_progress = now + kSecond;
    }
    poller.wait(std::min(deadline, next_progress));
  }
  for (markers::Receiver& receiver : receivers_) sampler.mark(receipts_.hold(receiver.drain()));
  time_is_up_ = !over_;
  if (hooks.ended) hooks.ended();
}

os::Ending Recording::sample(const Hooks& hooks) {
  options_.builds = hooks.builds;
  RecordingSummary summary;
  std::optional<collect::Sampler> sampler;
  std::promise<void> begun;  // Broken, if the command does not start, before the sampler is stopped.
  sampler.emplace(std::move(choice_), options_, [&, ready = begun.get_future().share()](Tally& tally) {
    ready.get();
    summary.add(tally.window);
    const bool kept = hooks.sink(tally);
    receipts_.answer(tally.window.markers, kept);
  });
  if (child_) child_->release();
  try {
    hooks.begun();
    begun.set_value();
    wait_for_end(*sampler, hooks);
    sampler->stop({signals_->asked_to_stop() ? 0 : kNamingPatience, signals_->fd()});
    sampler->finish_naming(
        [] { cli::tell("the samples are kept; waiting for slow files' names (Ctrl-C to skip)"); });
  } catch (const os::ReaderGone&) {
    end_command();  // As a pipeline would.
    throw;
  } catch (const std::exception&) {
    begun = {};
    sampler.reset();
    if (time_is_up_) {
      end_command();
    } else if (child_ && !signals_->wait(os::monotonic_now() + kSecond)) {
      cli::tell("sampling has failed; the command runs on");
      signals_->wait();
    }
    throw;
  }
  const os::Ending ending = time_is_up_ ? end_command() : signals_->wait().value_or(os::Ending{});
  const bool trace = options_.request.purpose == events::Purpose::trace;
  for (const std::string& line : summary.lines(sampler->totals(), trace)) cli::tell(line);
  return ending;
}

os::Ending Recording::end_command() {
  if (!child_) return {};
  kill(child_->pid(), SIGTERM);
  const std::optional<os::Ending> ending = signals_->wait(os::monotonic_now() + kGrace);
  if (!ending) cli::tell(fmt::format("the command (pid {}) is still running", child_->pid()));
  return {.asked_to_stop = ending && ending->asked_to_stop};
}

}  // namespace pmc::pmcctl
