// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/process_end.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "base/os/kernel_features.h"
#include "base/os/process_tree.h"
#include "base/os/quiet_thread.h"

namespace pmc::os {
namespace {

constexpr int kLookEveryMilliseconds = 20;

std::optional<Nanos> start_of(pid_t pid) {
  const std::optional<ProcessStat> stat = read_stat(pid);
  return stat ? std::optional(stat->started) : std::nullopt;
}

/// /proc may hide a process, and its first thread may end before the others.
bool has_ended(pid_t pid, std::optional<Nanos> started) {
  if (kill(pid, 0) != 0 && errno == ESRCH) return true;
  const std::optional<ProcessStat> stat = read_stat(pid);
  return stat && ((started && stat->started != *started) || (stat->zombie && threads_of(pid).size() <= 1));
}

/// Only a child can be waited for. Another process is looked at until the listener has gone.
void wait_for_end(pid_t pid, std::optional<Nanos> started, int listener) {
  siginfo_t info{};
  if (TEMP_FAILURE_RETRY(waitid(P_PID, pid, &info, WEXITED | WNOWAIT)) == 0) return;
  for (pollfd gone{listener, POLLIN}; !has_ended(pid, started);) {
    if (poll(&gone, 1, kLookEveryMilliseconds) > 0) return;
  }
}

Fd watch_by_thread(pid_t pid) {
  if (pid <= 0) errno = ESRCH;
  if (pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH)) return {};
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
  Fd ours(ends[0]);
  try {
    quiet_thread("pmc-watch", [pid, started = start_of(pid), theirs = std::make_shared<Fd>(ends[1])] {
      wait_for_end(pid, started, theirs->get());
      shutdown(theirs->get(), SHUT_WR);  // Closing would not do while a child that is held has a copy.
    }).detach();
  } catch (const std::system_error& error) {
    ours.reset();
    errno = error.code().value();
  }
  return ours;
}

}  // namespace

Fd watch_process(pid_t pid) {
  return kernel_has(Feature::pidfd) ? Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)))
                                    : watch_by_thread(pid);
}

}  // namespace pmc::os
