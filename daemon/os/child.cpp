// SPDX-License-Identifier: GPL-2.0-or-later
#include "os/child.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "os/file.h"

namespace pmc::os {
namespace {

constexpr int kNotFound = 127;
constexpr int kNotRunnable = 126;

/// Waits for the parent's byte, then execs. A failure's errno goes back through the gate.
[[noreturn]] void run_child(int gate, std::vector<std::string> command, Child::Options options) {
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1) _exit(EXIT_FAILURE);
  for (std::string& entry : options.environment) putenv(entry.data());  // NOLINT(concurrency-mt-unsafe)
  if (options.stdout_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int error = errno;
  send(gate, &error, sizeof error, MSG_NOSIGNAL);
  _exit(kNotFound);
}

}  // namespace

Fd watch_process(pid_t pid) {
  return Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

Child::Child(const std::vector<std::string>& command, const Options& options) : program_(command.at(0)) {
  std::array<int, 2> ends{-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  gate_.reset(ends[0]);
  const Fd theirs(ends[1]);
  if (paired) pid_ = fork();
  if (pid_ < 0) throw Error("cannot start a process: " + error_text(errno), "check the limits in ulimit -a");
  if (pid_ == 0) {
    gate_.reset();
    run_child(theirs.get(), command, options);
  }
  pidfd_ = watch_process(pid_);
  if (!pidfd_) throw Error("cannot watch a process: " + error_text(errno), "Linux 5.3 or later is needed");
}

Child::~Child() {
  if (!gate_) return;
  gate_.reset();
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

int Child::wait() {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0)) < 0) return EXIT_FAILURE;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace pmc::os
