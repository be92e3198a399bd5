// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/process_tree.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <sstream>

#include "base/os/file.h"
#include "base/text/fields.h"

namespace pmc::os {
namespace {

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

}  // namespace

std::string proc_path(std::uint32_t pid, std::string_view entry) {
  return fmt::format("/proc/{}/{}", pid, entry);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const auto close = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> folder(opendir(path.c_str()), close);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

std::optional<ProcessStat> read_stat(std::uint32_t pid) {
  return parse_stat(read_file(proc_path(pid, "stat")).value_or(""));
}

std::optional<ProcessStat> parse_stat(std::string_view stat) {
  // Fields are numbered as in proc(5). The second, the name, may hold any character.
  const std::size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  std::string_view rest = stat.substr(name_end + 2);
  std::array<std::string_view, 40> fields;
  for (std::size_t field = 3; field < fields.size(); ++field) fields[field] = text::take_until(rest, ' ');
  const auto time = [&](std::size_t field) {
    return static_cast<Nanos>(text::number_in(fields[field])) * (kSecond / sysconf(_SC_CLK_TCK));
  };
  constexpr std::uint64_t kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC
  constexpr std::uint64_t kKernelThread = 0x200000;   // PF_KTHREAD
  return ProcessStat{fields[3] == "Z",
                     (text::number_in(fields[9]) & kForkedWithoutExec) != 0,
                     static_cast<std::uint32_t>(text::number_in(fields[4])),
                     time(22),
                     {time(14) + time(16), time(15) + time(17)},
                     text::number_in(fields[28]),
                     fields[3] == "R",
                     (text::number_in(fields[9]) & kKernelThread) != 0,
                     static_cast<std::uint32_t>(text::number_in(fields[39]))};
}

std::vector<std::uint32_t> numbered_entries(const std::string& path) {
  std::vector<std::uint32_t> ids;
  for (const std::string& name : list_folder(path)) {
    if (const std::uint64_t id = text::number_in(name)) ids.push_back(id);
  }
  return ids;
}

std::vector<std::uint32_t> threads_of(std::uint32_t pid) {
  return numbered_entries(proc_path(pid, "task"));
}

std::optional<std::uint32_t> user_of(std::uint32_t pid) {
  struct stat status {};
  return stat(proc_path(pid, "").c_str(), &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
}

std::vector<std::uint32_t> with_descendants(std::vector<std::uint32_t> pids) {
  constexpr std::size_t kMostDescendants = 65536;
  for (std::size_t i = 0; i < pids.size() && pids.size() < kMostDescendants; ++i) {
    for (const std::uint32_t tid : threads_of(pids[i])) {
      const std::string path = proc_path(pids[i], fmt::format("task/{}/children", tid));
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
    const CpuUsage usage = exact ? *exact : read_stat(pid).value_or(ProcessStat()).usage;
    sum.user += usage.user;
    sum.kernel += usage.kernel;
  }
  return sum;
}

}  // namespace pmc::os
