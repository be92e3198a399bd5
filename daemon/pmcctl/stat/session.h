// SPDX-License-Identifier: GPL-2.0-or-later
// One run of counting, from its start to whatever ends it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/os/signal_relay.h"
#include "collect/markers/receiver.h"
#include "pmcctl/stat/counter_watch.h"

namespace pmc::counting {

/// Counts only from each marker `begin` to the next `end`.
struct Between {
  std::string begin;
  std::string end;

  /// What makes a command wait at those two markers while the counters are read.
  [[nodiscard]] std::vector<std::string> environment() const;
};

struct Schedule {
  std::optional<Nanos> duration;
  std::optional<Nanos> interval;
  std::optional<Between> between;
};

/// A stretch of counting: the whole run, or one interval of it.
struct Stretch {
  Nanos end = 0;  ///< Since counting began.
  Readings readings;
  std::uint64_t regions = 0;  ///< How many have begun so far, with `between`.
  bool unfinished = false;    ///< The last of them has not ended.
};

class Session {
 public:
  /// `child` is null without a command, and `receiver` without `between`. Throws Error.
  Session(Counters& counters, const source::Scope& scope, Schedule schedule, os::Child* child,
          markers::Receiver* receiver);

  /// Releases the command and counts until it ends; without one, until all of the scope's processes have
  /// ended, the duration is over or a signal comes. Reports each interval, and returns the last one.
  Stretch run(os::SignalRelay& signals, const std::function<void(const Stretch&)>& report);

  /// Whether a setuid or setgid program was counted from a moment after its start.
  [[nodiscard]] bool rejoined() const { return watch_.rejoined(); }

 private:
  void watch_processes();
  void take_marker(const Marker& marker);
  Stretch cut();

  Counters* counters_;
  std::vector<std::uint32_t> pids_;
  Schedule schedule_;
  os::Child* child_;
  markers::Receiver* receiver_;
  os::Poller poller_;
  CounterWatch watch_;
  std::vector<os::Fd> processes_;
  std::size_t alive_ = 0;
  bool over_ = false;
  Readings start_;
  Regions regions_;
  Readings reported_;
};

}  // namespace pmc::counting
