// SPDX-License-Identifier: GPL-2.0-or-later
// A symbolizer process, as its parent sees it.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <ctime>
#include <mutex>
#include <optional>
#include <string>

#include "base/model/basics.h"
#include "base/os/fd.h"

namespace pmc::code {

/// The symbolizer beside the running program, or else in ../libexec/pmcsample. Throws WorkerError.
std::string find_symbolizer();

/// Any thread may use it. It never waits for the process, which a hung filesystem can keep from ending.
class WorkerProcess : NonCopyable {
 public:
  struct End {
    int status = 0;
    int signal = 0;
  };

  /// The process dies with this program. Throws WorkerError and std::system_error.
  WorkerProcess(const std::string& program, bool for_queries);
  ~WorkerProcess() { kill(); }

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] int socket() const { return socket_.get(); }

  void kill() const;
  /// How it ended, if it has or does so within `patience`.
  [[nodiscard]] std::optional<End> end(Nanos patience = 0) const;
  /// Returns whether it has ended, and then leaves no zombie.
  [[nodiscard]] bool reap() const;

  /// 0 once it has been reaped.
  [[nodiscard]] Nanos cpu_time() const;
  /// Whether it runs, or waits only for a CPU. Nothing if /proc hides it.
  [[nodiscard]] std::optional<bool> runnable() const;
  /// Its resident bytes and its page tables, less the pages of files.
  [[nodiscard]] std::size_t private_memory() const;

 private:
  /// Empty if our own caller left SIGCHLD ignored.
  siginfo_t exit_status(int options) const;  // NOLINT(modernize-use-nodiscard): it may also reap.

  pid_t pid_ = -1;
  os::Fd exit_fd_;
  os::Fd socket_;
  clockid_t cpu_clock_{};
  mutable std::mutex reaping_;
  mutable std::optional<siginfo_t> reaped_;
};

}  // namespace pmc::code
