// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/process_tree.h"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <sstream>

#include "base/os/file.h"

namespace pmc::os {
namespace {

std::string proc_folder(std::uint32_t pid) {
  return "/proc/" + std::to_string(pid);
}

std::optional<CpuUsage> usage_of_ended_child(std::uint32_t pid) {
  siginfo_t info{};
  rusage usage{};
  // Only the system call itself gives the usage of a child that stays unreaped.
  if (syscall(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) != 0 || info.si_pid == 0) {
    return std::nullopt;
  }
  const auto nanos = [](const timeval& time) { return time.tv_sec * kSecond + time.tv_usec * 1000; };
  return CpuUsage{nanos(usage.ru_utime), nanos(usage.ru_stime)};
}

CpuUsage usage_in_proc(std::uint32_t pid) {
  constexpr int kFieldsBetweenNameAndTimes = 11;
  const std::string stat = read_file(proc_folder(pid) + "/stat").value_or("");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 0; field < kFieldsBetweenNameAndTimes; ++field) fields >> skipped;
  CpuUsage own;
  CpuUsage reaped;
  fields >> own.user >> own.kernel >> reaped.user >> reaped.kernel;
  const Nanos tick = kSecond / sysconf(_SC_CLK_TCK);
  return {(own.user + reaped.user) * tick, (own.kernel + reaped.kernel) * tick};
}

}  // namespace

std::vector<std::uint32_t> numbered_entries(const std::string& path) {
  std::vector<std::uint32_t> ids;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return ids;
  while (const dirent* entry = readdir(folder.get())) {  // NOLINT(concurrency-mt-unsafe): our own stream
    const auto id = static_cast<std::uint32_t>(std::strtoul(&entry->d_name[0], nullptr, 10));
    if (id != 0) ids.push_back(id);
  }
  return ids;
}

std::vector<std::uint32_t> threads_of(std::uint32_t pid) {
  return numbered_entries(proc_folder(pid) + "/task");
}

std::vector<std::uint32_t> with_descendants(std::vector<std::uint32_t> pids) {
  constexpr std::size_t kMostDescendants = 65536;
  for (std::size_t i = 0; i < pids.size() && pids.size() < kMostDescendants; ++i) {
    for (const std::uint32_t tid : threads_of(pids[i])) {
      const std::string path = proc_folder(pids[i]) + "/task/" + std::to_string(tid) + "/children";
      std::istringstream children(read_file(path).value_or(""));
      for (std::uint32_t child = 0; children >> child;) pids.push_back(child);
    }
  }
  return pids;
}

// Parents are read first, so a child that is reaped meanwhile may be missed, and is never counted twice.
CpuUsage usage_of_trees(const std::vector<std::uint32_t>& pids) {
  CpuUsage sum;
  for (const std::uint32_t pid : with_descendants(pids)) {
    const std::optional<CpuUsage> exact = usage_of_ended_child(pid);
    const CpuUsage usage = exact ? *exact : usage_in_proc(pid);
    sum.user += usage.user;
    sum.kernel += usage.kernel;
  }
  return sum;
}

}  // namespace pmc::os
