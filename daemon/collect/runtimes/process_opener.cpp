// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/runtimes/process_opener.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/os/process_tree.h"

namespace pmc::collect {
namespace {

/// These two give 0 for a process that has ended.
std::uint64_t start_stack_of(std::uint32_t pid) {
  return os::read_stat(pid).value_or(os::ProcessStat()).start_stack;
}

std::uint64_t mounts_of(std::uint32_t pid) {
  struct stat status {};
  return stat(os::proc_path(pid, "ns/mnt").c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

std::uint64_t ProcessOpener::serial_of_namespace(std::uint32_t pid, const OpenedProcess& process) {
  constexpr std::size_t kMostNamespaces = 4096;
  std::unique_lock lock(mutex_);
  if (witnesses_.size() >= kMostNamespaces) witnesses_.clear();
  const Witness known = witnesses_[process.mounts];
  lock.unlock();  // Reading /proc may wait for that process.
  if (known.pid != 0 && mounts_of(known.pid) == process.mounts &&
      start_stack_of(known.pid) == known.start_stack)
    return known.serial;
  lock.lock();
  witnesses_[process.mounts] = {pid, process.start_stack, ++serials_};
  return serials_;
}

OpenedProcess ProcessOpener::open(std::uint32_t pid, std::uint64_t program) {
  OpenedProcess process{.start_stack = start_stack_of(pid)};
  const std::string path = os::proc_path(pid, "mem");
  process.memory.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!process.memory) return {.forbidden = errno == EACCES || errno == EPERM};
  const std::optional<std::uint32_t> user = os::user_of(pid);
  process.mounts = mounts_of(pid);
  struct stat file {};
  if (!user || stat(path.c_str(), &file) != 0 || process.mounts == 0 || process.start_stack == 0 ||
      start_stack_of(pid) != process.start_stack)
    return {};
  process.user = *user;
  if (file.st_uid != *user) {
    process.compartment = fmt::format("program {} of user {} in {}", program, *user, process.mounts);
  } else if (*user == 0) {
    process.compartment = fmt::format("root in namespace {}", serial_of_namespace(pid, process));
  } else {
    process.compartment = fmt::format("user {}", *user);
  }
  return process;
}

}  // namespace pmc::collect
