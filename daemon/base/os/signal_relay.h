// SPDX-License-Identifier: GPL-2.0-or-later
// The signals of a program that measures a command, or measures until it is told to stop.
#pragma once

#include <cstdint>

#include "base/os/child.h"
#include "base/os/poller.h"

namespace pmc::os {

/// How such a program is to end.
struct Ending {
  int status = 0;
  bool asked_to_stop = false;  ///< By a signal such as SIGINT, whatever the command made of it.
  bool by_ctrl_c = false;      ///< The command died of the terminal's SIGINT.

  /// Returns the status, unless it dies as the command did: only then does a shell end its loop or script.
  [[nodiscard]] int pass_on() const;
};

/// Catches the signals that would end this process, and sees that the command gets each just once,
/// whether it was sent to us alone or to the process group. Make it before any thread, and after
/// the child and any Output, which may wait for a reader.
class SignalRelay : NonCopyable {
 public:
  /// Without a command, `child` is null.
  explicit SignalRelay(Child* child);
  ~SignalRelay();

  /// Calls `over` when the command has ended, which leaves it unreaped; without one, at a signal.
  void watch(Poller& poller, const std::function<void()>& over);
  /// Relays signals until the command has ended, and reaps it. Nothing if it outlasts the deadline.
  std::optional<Ending> wait(std::optional<Nanos> deadline = std::nullopt);
  /// It is readable while a signal has come and has not been relayed.
  [[nodiscard]] int fd() const { return signals_.fd(); }
  [[nodiscard]] bool asked_to_stop() const { return asked_to_stop_; }

 private:
  void relay();
  void start_witness();
  /// Returns the signals that it has got, a bit each.
  std::uint64_t end_witness();

  Child* child_;
  Signals signals_;
  /// No signal tells whether others got it too. So a process in our group blocks them all, and what is
  /// pending there was sent to the group. It is `cat`, which no pkill or pidof takes for this program.
  pid_t witness_ = 0;
  Fd witness_input_;
  bool asked_to_stop_ = false;
  bool ctrl_c_ = false;
};

}  // namespace pmc::os
