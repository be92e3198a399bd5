// SPDX-License-Identifier: GPL-2.0-or-later
// Leaving the terminal, and logging without one.
#pragma once

#include <string>

#include "base/os/fd.h"

namespace pmc::pmcd {

/// Until it is ready the daemon keeps the caller waiting and speaks on standard error, so that a
/// start that fails gives its line and its exit status like any command.
class Detachment {
 public:
  /// Forks unless `foreground`, and returns only in the daemon. Make it before any thread.
  explicit Detachment(bool foreground);

  /// From now on, also logs to pmcd.log in `dir`, unless it is in the foreground. Under systemd
  /// it logs to the journal.
  void log_to(const std::string& dir) const;
  /// Opens that file anew, if it logs to one. Any thread may log meanwhile.
  static void reopen_log(const std::string& dir);
  /// Lets the caller go, and tells systemd.
  void ready();

 private:
  os::Fd caller_;
};

}  // namespace pmc::pmcd
