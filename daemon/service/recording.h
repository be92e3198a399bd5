// SPDX-License-Identifier: GPL-2.0-or-later
// Sampling in the foreground, until a command ends, the time is up or the user interrupts.
#pragma once

#include <list>
#include <optional>

#include "markers/receiver.h"
#include "os/child.h"
#include "service/sampler.h"

namespace pmc::service {

/// What `record` and its kin take beside the sampling flags.
struct Subject {
  bool whole_machine = false;
  std::vector<std::string> command;
  bool stdout_is_ours = false;  ///< The command's output then goes to standard error.
};

void add_subject_flags(cli::Command& command, Subject& subject);

class Recording {
 public:
  /// Forks the command, holds it, and claims the counters. Make it before any thread. Throws Error.
  Recording(Options options, const Subject& subject);

  [[nodiscard]] const Run& run() const { return run_; }
  [[nodiscard]] const std::vector<Event>& events() const { return events_; }
  /// Whether one counter serves all that runs on a CPU, rather than one thread.
  [[nodiscard]] bool counts_per_cpu() const {
    return options_.scope.whole_machine() || run_.source == "kmod";
  }

  /// Also takes the markers that are sent to a store's folder.
  void take_markers_at(const std::string& dir) { receivers_.emplace_back(dir); }

  /// Samples to the end, once. `progress`, if given, is called every second. Throws Error.
  Totals sample(Sink sink, const std::function<void(Nanos elapsed, const Totals&)>& progress = {});

  /// Ends the command if it still runs, and returns the status to exit with.
  int finish();

 private:
  void watch_for_end(os::Poller& poller, std::list<os::Fd>& processes);

  Options options_;
  std::list<markers::Receiver> receivers_;
  std::optional<os::Child> child_;
  std::optional<os::Signals> signals_;
  Choice choice_;
  Run run_;
  std::vector<Event> events_;
  bool over_ = false;
  std::optional<int> child_status_;
  os::Signals::Signal interruption_;
};

/// "1234 samples, 0 lost", and what else the user must know of them.
std::string describe_totals(const Totals& totals);

}  // namespace pmc::service
