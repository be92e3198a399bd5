// SPDX-License-Identifier: GPL-2.0-or-later
// Sampling in the foreground, until a command ends, the time is up or the user interrupts.
#pragma once

#include <list>
#include <optional>

#include "base/os/signal_relay.h"
#include "collect/markers/receipts.h"
#include "collect/markers/receiver.h"
#include "collect/sampler/sampler.h"

namespace pmc::pmcctl {

/// What `record` and its kin take beside the sampling flags.
struct Subject {
  bool whole_machine = false;
  std::vector<std::string> command;
  bool stdout_is_ours = false;  ///< The command's output then goes to standard error.
};

void add_subject_flags(cli::Command& command, Subject& subject);

class Recording {
 public:
  /// Forks the command, holds it, and claims the counters. Make the first before any thread. Throws Error.
  Recording(collect::Options options, const Subject& subject);

  [[nodiscard]] const Run& run() const { return run_; }
  [[nodiscard]] const std::vector<Event>& events() const { return events_; }
  /// Whether one counter serves all that runs on a CPU, rather than one thread.
  [[nodiscard]] bool counts_per_cpu() const {
    return options_.scope.whole_machine() || run_.source == "kmod";
  }

  /// Also takes the markers that are sent to a store's folder.
  void take_markers_at(const std::string& dir) { receivers_.emplace_back(dir); }

  struct Hooks {
    std::function<bool(Tally&)> sink;  ///< Returns whether the window was kept.
    std::function<void()> begun;       ///< Called once the command has started, and before the sink.
    std::function<void(Nanos elapsed, const collect::Totals&)> progress;  ///< If given, called every second.
    std::function<void()> ended;            ///< If given, called after the last of those calls.
    std::shared_ptr<store::Builds> builds;  ///< If given, it keeps the files that are sampled.
  };

  /// Samples to the end, once, and tells the user how that went. If sampling fails, the command still
  /// runs to its own end. Throws Error.
  os::Ending sample(const Hooks& hooks);

 private:
  void watch_for_end(os::Poller& poller, std::list<os::Fd>& processes);
  void wait_for_end(collect::Sampler& sampler, const Hooks& hooks);
  /// Returns nothing of the command's own status, as its end is our doing.
  os::Ending end_command();

  collect::Options options_;
  std::list<markers::Receiver> receivers_;
  markers::Receipts receipts_;
  std::optional<os::Child> child_;
  std::optional<os::SignalRelay> signals_;
  collect::Choice choice_;
  Run run_;
  std::vector<Event> events_;
  bool over_ = false;
  bool time_is_up_ = false;
};

}  // namespace pmc::pmcctl
