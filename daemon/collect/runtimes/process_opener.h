// SPDX-License-Identifier: GPL-2.0-or-later
// Opens the memory of processes, and says which workers may read it.
#pragma once

#include <map>
#include <mutex>

#include "base/os/file.h"
#include "code/symbolizer.h"

namespace pmc::collect {

struct OpenedProcess {
  os::Fd memory;  ///< None if it has ended, or is forbidden.
  bool forbidden = false;
  std::uint64_t start_stack = 0;
  std::uint32_t user = 0;
  std::uint64_t mounts = 0;  ///< The inode of its mount namespace.
  std::string compartment;   ///< As in code::Input.

  [[nodiscard]] code::RuntimeMemory for_worker(std::uint32_t pid) const {
    return {memory.get(), pid, user, compartment};
  }
};

/// A worker may have been taken over by what it read before. So each user has workers of their own, and so
/// has root in each mount namespace, and each program that its own user may not trace, as after a server's
/// setuid(). Any thread may call.
class ProcessOpener {
 public:
  /// `program` is a number that stands for the process and those that it forks.
  OpenedProcess open(std::uint32_t pid, std::uint64_t program);

 private:
  /// A process that shows a namespace to be the same still, since its inode is soon given to another.
  struct Witness {
    std::uint32_t pid = 0;
    std::uint64_t start_stack = 0;
    std::uint64_t serial = 0;
  };

  std::uint64_t serial_of_namespace(std::uint32_t pid, const OpenedProcess& process);

  std::mutex mutex_;
  std::map<std::uint64_t, Witness> witnesses_;  ///< By inode.
  std::uint64_t serials_ = 0;
};

}  // namespace pmc::collect
