// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/model/basics.h"
#include "base/model/error.h"
#include "base/os/fd.h"

namespace pmc::os {

/// A command could not be started. `status` is the shell's: 127 if it was not found, else 126.
class ExecError : public Error {
 public:
  ExecError(const std::string& line, int exit_status) : Error(line), status(exit_status) {}
  int status;
};

/// A command that is forked at once and held before its exec, so that counters can be attached.
/// It gets the signal settings, umask and limit on files that we had when the first Child was made.
class Child : NonCopyable {
 public:
  struct Options {
    std::vector<std::string> environment;  ///< Added "NAME=value" entries.
    bool stdout_to_stderr = false;         ///< For when our own standard output carries data.
  };

  struct End {
    int status = 0;  ///< The shell's: 128 + N for signal N.
    int signal = 0;
  };

  Child(std::vector<std::string> command, const Options& options);
  /// One that was never released ends without running the command.
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Becomes readable when it has ended.
  [[nodiscard]] int exit_fd() const { return exit_fd_.get(); }

  /// Lets it exec. Throws ExecError.
  void release();
  End wait();

 private:
  std::string program_;
  pid_t pid_ = -1;
  Fd gate_;
  Fd exit_fd_;
};

/// Keeps our own files out of the places of a standard input, output or error that our caller has closed.
/// Commands find them closed still.
void reserve_standard_descriptors();

}  // namespace pmc::os
