// SPDX-License-Identifier: GPL-2.0-or-later
#include "service/recording.h"

#include <fmt/core.h>

#include <csignal>

#include "os/clock.h"
#include "text/quantity.h"

namespace pmc::service {
namespace {

/// How long a command that was asked to end may take.
constexpr Nanos kGrace = 5 * kSecond;

std::string joined(const std::vector<std::string>& words) {
  constexpr std::size_t kLongest = 200;
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + word;
  return line.size() <= kLongest ? line : line.substr(0, kLongest) + "...";
}

void check_subject(const Options& options, const Subject& subject) {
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

Recording::Recording(Options options, const Subject& subject) : options_(std::move(options)) {
  check_options(options_);
  check_subject(options_, subject);
  options_.may_borrow = true;
  source::Scope& scope = options_.scope;
  if (!subject.command.empty()) {
    child_.emplace(subject.command,
                   os::Child::Options{{receivers_.emplace_back().environment()}, subject.stdout_is_ours});
    scope.before_exec = !subject.whole_machine && scope.pids.empty() && scope.cgroup.empty();
    if (scope.before_exec) scope.pids = {static_cast<std::uint32_t>(child_->pid())};
  }
  signals_ = os::Signals{SIGINT, SIGTERM, SIGHUP};
  std::signal(SIGPIPE,
              SIG_IGN);  // NOLINT(cert-err33-c): a reader that leaves is then an error like any other

  Choice choice = choose(options_);
  scope = choice.scope;
  run_ = choice.run;
  if (scope.before_exec) run_.scope = joined(subject.command) + " (" + run_.scope + ")";
  events_ = choice.plan.events;
  choice_ = std::move(choice);
}

void Recording::watch_for_end(os::Poller& poller, std::list<os::Fd>& processes) {
  poller.watch(signals_->fd(), [this] {
    interruption_ = signals_->take();
    over_ = true;
  });
  if (child_) {
    poller.watch(child_->exit_fd(), [this] {
      child_status_ = child_->wait();
      over_ = true;
    });
    return;
  }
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

Totals Recording::sample(Sink sink, const std::function<void(Nanos, const Totals&)>& progress) {
  Sampler sampler(std::move(choice_), options_, std::move(sink));
  const Nanos started = os::monotonic_now();
  if (child_) child_->release();

  os::Poller poller;
  std::list<os::Fd> processes;
  watch_for_end(poller, processes);
  poller.watch(sampler.failure_fd(), [this] { over_ = true; });
  for (markers::Receiver& receiver : receivers_) {
    poller.watch(receiver.fd(), [&sampler, &receiver] { sampler.mark(receiver.drain()); });
  }

  const Nanos deadline = options_.duration ? started + *options_.duration : INT64_MAX;
  Nanos next_progress = progress ? started + kSecond : INT64_MAX;
  for (Nanos now = started; !over_ && now < deadline; now = os::monotonic_now()) {
    if (now >= next_progress) {
      progress(now - started, sampler.totals());
      next_progress = now + kSecond;
    }
    poller.wait(std::min(deadline, next_progress));
  }
  for (markers::Receiver& receiver : receivers_) sampler.mark(receiver.drain());
  try {
    sampler.stop();
  } catch (const std::exception&) {
    finish();
    throw;
  }
  return sampler.totals();
}

int Recording::finish() {
  if (!child_ || child_status_) return child_status_.value_or(EXIT_SUCCESS);
  const bool interrupted = interruption_.number != 0;
  if (!interruption_.from_terminal) kill(child_->pid(), interrupted ? interruption_.number : SIGTERM);

  os::Poller poller;
  poller.watch(child_->exit_fd(), [this] { child_status_ = child_->wait(); });
  poller.watch(signals_->fd());
  poller.wait(os::monotonic_now() + kGrace);
  if (!child_status_) cli::tell(fmt::format("the command (pid {}) is still running", child_->pid()));
  // When the time is up, the command's end is our doing and no failure of its own.
  return interrupted ? child_status_.value_or(128 + interruption_.number) : EXIT_SUCCESS;
}

std::string describe_totals(const Totals& totals) {
  std::string reasons;
  for (std::size_t reason = 0; reason < kLossReasons; ++reason) {
    if (totals.lost.at(reason) == 0) continue;
    reasons +=
        fmt::format("{}{}: {}", reasons.empty() ? " (" : ", ", kLossNames.at(reason), totals.lost.at(reason));
  }
  std::string line = fmt::format("{} samples, {} lost{}{}", totals.samples, totals.all_lost(), reasons,
                                 reasons.empty() ? "" : ")");
  if (const StackTotals& stacks = totals.stacks; stacks.all > 0) {
    const auto percent = [](std::uint64_t part, std::uint64_t whole) {
      return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
    };
    line += fmt::format(", {:.1f}% of stacks whole", percent(stacks.whole, stacks.all));
    if (stacks.in_place > 0)
      line += fmt::format(", {:.1f}% walked in place", percent(stacks.in_place, stacks.user));
  }
  if (totals.throttled > 0) line += ", throttled for " + text::format_duration(totals.throttled);
  if (totals.throttled > 0 || totals.all_lost() * 100 > totals.samples)
    line += "; sample less often with -F or -c";
  return line;
}

}  // namespace pmc::service
