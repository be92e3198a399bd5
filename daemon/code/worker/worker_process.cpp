// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/worker_process.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_end.h"
#include "base/os/process_tree.h"
#include "code/worker/launcher.h"
#include "code/worker/worker_error.h"

namespace pmc::code {
namespace {

constexpr const char* kProgramName = "pmc-symbolizer";

WorkerError cannot_start(const std::string& program, int error) {
  const bool exhausted = error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE;
  return {WorkerError::Cause::unavailable,
          fmt::format("{} cannot be started ({}); {}", program, os::error_text(error),
                      exhausted ? "check the limits in ulimit -a" : "install pmcsample again")};
}

}  // namespace

std::string find_symbolizer() {
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  const std::filesystem::path installed = folder.parent_path() / "libexec/pmcsample" / kProgramName;
  for (const std::filesystem::path& path : {folder / kProgramName, installed}) {
    if (path.is_absolute() && std::filesystem::exists(path, ignored)) return path;
  }
  throw WorkerError(WorkerError::Cause::unavailable,
                    fmt::format("{} is neither in {} nor in {}; copy it there, or install pmcsample again",
                                kProgramName, folder.string(), installed.parent_path().string()));
}

WorkerProcess::WorkerProcess(const std::string& program, bool for_queries) {
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw cannot_start(program, errno);
  socket_.reset(ends[0]);
  const os::Fd theirs(ends[1]);
  if (const int error = Launcher::instance().start(program, for_queries, theirs.get(), pid_))
    throw cannot_start(program, error);
  exit_fd_ = os::watch_process(pid_);
  if (!exit_fd_) {
    const int error = errno;
    ::kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);  // It has been given no file, so nothing can hold it up.
    throw cannot_start(program, error);
  }
  clock_getcpuclockid(pid_, &cpu_clock_);
}

// Without a pidfd its ID must do, which no other process can get before this one has ended.
void WorkerProcess::kill() const {
  if (syscall(SYS_pidfd_send_signal, exit_fd_.get(), SIGKILL, nullptr, 0) != 0 && !end())
    ::kill(pid_, SIGKILL);
  shutdown(socket_.get(), SHUT_RDWR);  // This wakes a caller even if the process cannot end.
}

std::optional<WorkerProcess::End> WorkerProcess::end(Nanos patience) const {
  pollfd ended{exit_fd_.get(), POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&ended, 1, static_cast<int>(patience / kMillisecond))) <= 0)
    return std::nullopt;
  const siginfo_t info = exit_status(WNOWAIT);
  return info.si_code == CLD_EXITED ? End{.status = info.si_status} : End{.signal = info.si_status};
}

bool WorkerProcess::reap() const {
  if (!end()) return false;
  exit_status(0);
  return true;
}

siginfo_t WorkerProcess::exit_status(int options) const {
  const std::lock_guard lock(reaping_);
  if (reaped_) return *reaped_;  // Its ID may be another's by now.
  siginfo_t info{};
  options |= WEXITED | WNOHANG;
  if (waitid(P_PIDFD, exit_fd_.get(), &info, options) != 0 && errno != ECHILD)
    waitid(P_PID, pid_, &info, options);
  if ((options & WNOWAIT) == 0) reaped_ = info;
  return info;
}

Nanos WorkerProcess::cpu_time() const {
  const std::lock_guard lock(reaping_);
  return reaped_ ? 0 : os::read_clock(cpu_clock_);
}

std::optional<bool> WorkerProcess::runnable() const {
  const std::string stat = os::read_line(os::proc_path(pid_, "stat"));
  const std::size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  return stat.compare(name_end, 3, ") R") == 0;
}

std::size_t WorkerProcess::private_memory() const {
  const std::string status = os::read_file(os::proc_path(pid_, "status")).value_or("");
  std::size_t kibibytes = 0;
  for (const std::string_view field : {"\nRssAnon:", "\nVmPTE:"}) {
    if (const std::size_t at = status.find(field); at != std::string::npos)
      kibibytes += std::strtoull(status.c_str() + at + field.size(), nullptr, 10);
  }
  return kibibytes * 1024;
}

}  // namespace pmc::code
