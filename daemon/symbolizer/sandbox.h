// SPDX-License-Identifier: GPL-2.0-or-later
// What a worker gives up before it reads anything.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <string>
#include <vector>

namespace pmc::symbolizer {

/// The user and group of root's workers. Distributions give it to no account, whereas the many processes
/// that run as "nobody" could signal a worker of theirs.
inline constexpr uid_t kWorkerId = 65533;

/// Sets up every part of the sandbox that it may, and returns the others, each as "part (cause)". The process
/// must have one thread.
std::vector<std::string> enter_sandbox();

/// Bounds what the process allocates, beyond what it had when this was made. Make it outside the sandbox.
class MemoryLimit {
 public:
  MemoryLimit();
  void set(std::size_t bytes);

 private:
  std::size_t at_start_ = 0;
  std::size_t bytes_ = 0;
  rlimit inherited_{};
};

}  // namespace pmc::symbolizer
