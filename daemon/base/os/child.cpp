// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/child.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <span>

#include "base/os/file.h"
#include "base/os/process_end.h"

namespace pmc::os {
namespace {

constexpr int kNotFound = 127;
constexpr int kNotRunnable = 126;

/// What our own caller passed on, and we change for ourselves.
class Inheritance {
 public:
  /// Remembers it, and makes the changes that waiting for a command takes.
  Inheritance() : file_mask_(umask(0)) {
    umask(file_mask_);
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked_);
    getrlimit(RLIMIT_NOFILE, &open_files_);
    // With SIGCHLD ignored a status is thrown away. A failed write is to be an error like any other.
    for (Disposition& each : dispositions_) each.handler = std::signal(each.number, each.handler);
  }

  void pass_on() const {
    umask(file_mask_);
    setrlimit(RLIMIT_NOFILE, &open_files_);
    for (const Disposition& each : dispositions_) std::signal(each.number, each.handler);
    pthread_sigmask(SIG_SETMASK, &blocked_, nullptr);
  }

 private:
  struct Disposition {
    int number;
    sighandler_t handler;
  };

  mode_t file_mask_;
  sigset_t blocked_{};
  rlimit open_files_{};
  std::array<Disposition, 3> dispositions_{{{SIGCHLD, SIG_DFL}, {SIGPIPE, SIG_IGN}, {SIGXFSZ, SIG_IGN}}};
};

std::vector<std::string> environment_with(std::vector<std::string> entries) {
  const std::size_t added = entries.size();
  for (char** ours = environ; *ours != nullptr; ++ours) {
    const std::string_view entry = *ours;
    const auto replaces = [entry](const std::string& other) {
      return entry.starts_with(other.substr(0, other.find('=') + 1));
    };
    if (std::ranges::none_of(std::span(entries).first(added), replaces)) entries.emplace_back(entry);
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

/// Waits for the parent's byte, then execs. A failure's errno goes back through the gate.
/// The parent may have threads, so this takes no lock.
[[noreturn]] void run_child(int gate, char* const* words, char* const* environment) {
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1) _exit(EXIT_FAILURE);
  execvpe(*words, words, environment);
  const int error = errno;
  send(gate, &error, sizeof error, MSG_NOSIGNAL);
  _exit(kNotFound);
}

}  // namespace

void reserve_standard_descriptors() {
  for (Fd spare(open("/dev/null", O_RDONLY | O_CLOEXEC)); spare && spare.get() <= STDERR_FILENO;) {
    spare.release();
    spare.reset(open("/dev/null", O_RDONLY | O_CLOEXEC));
  }
}

Child::Child(std::vector<std::string> command, const Options& options) : program_(command.at(0)) {
  static const Inheritance inheritance;
  std::vector<std::string> entries = environment_with(options.environment);
  const std::vector<char*> words = pointers_to(command);
  const std::vector<char*> environment = pointers_to(entries);

  std::array<int, 2> ends{-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  gate_.reset(ends[0]);
  const Fd theirs(ends[1]);
  if (paired) pid_ = fork();
  if (pid_ < 0) throw Error("cannot start a process: " + error_text(errno), "check the limits in ulimit -a");
  if (pid_ == 0) {
    gate_.reset();
    if (options.stdout_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
    inheritance.pass_on();
    run_child(theirs.get(), words.data(), environment.data());
  }
  exit_fd_ = watch_process(pid_);
  if (!exit_fd_) throw Error("cannot watch a process: " + error_text(errno), "check the limits in ulimit -a");
}

Child::~Child() {
  if (!gate_) return;
  kill(pid_, SIGKILL);  // It may have been stopped.
  wait();
}

void Child::release() {
  int error = 0;
  const bool failed = send(gate_.get(), "", 1, MSG_NOSIGNAL) == 1 &&
                      TEMP_FAILURE_RETRY(read(gate_.get(), &error, sizeof error)) > 0;
  gate_.reset();
  if (!failed) return;
  wait();
  throw ExecError("cannot run " + program_ + ": " + error_text(error) + "; check the command after --",
                  error == ENOENT ? kNotFound : kNotRunnable);
}

Child::End Child::wait() {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0)) < 0) return {EXIT_FAILURE};
  return WIFSIGNALED(status) ? End{128 + WTERMSIG(status), WTERMSIG(status)} : End{WEXITSTATUS(status)};
}

}  // namespace pmc::os
