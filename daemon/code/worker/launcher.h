// SPDX-License-Identifier: GPL-2.0-or-later
// The thread that starts all of a program's workers.
//
// A new process closes its copies of its parent's descriptors, and each close waits for that file's
// filesystem. So this thread has a table of descriptors of its own, which holds no user's file. Workers die
// with the thread that started them, so it lasts as long as the program.
#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>

#include "base/model/basics.h"
#include "base/os/fd.h"

namespace pmc::code {

class Launcher : NonCopyable {
 public:
  /// The first call should come before any user's file is open. Throws std::system_error.
  static Launcher& instance();

  /// Starts a worker that has only `socket`. Returns an errno value, or 0. Any thread may call.
  int start(const std::string& program, bool for_queries, int socket, pid_t& pid);

 private:
  Launcher();
  /// Runs `job` on the thread, and waits for it.
  void run(std::function<void()> job);
  [[noreturn]] void serve();

  os::Fd sending_;
  os::Fd receiving_;  ///< It has the same number in both tables.
  std::mutex callers_;
  std::mutex mutex_;
  std::condition_variable job_changed_;
  std::function<void()> job_;
};

}  // namespace pmc::code
