// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/scope.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <sstream>

#include "base/model/error.h"
#include "base/os/cgroups.h"
#include "base/os/cpus.h"
#include "base/os/file.h"

namespace pmc::source {
namespace {

std::uint32_t process_of(std::uint32_t tid) {
  const std::string status = os::read_file(fmt::format("/proc/{}/status", tid)).value_or("");
  const std::string_view label = "\nTgid:";
  const std::size_t at = status.find(label);
  if (at == std::string::npos)
    throw Error(fmt::format("no process has the ID {}", tid), "look it up with ps");
  return static_cast<std::uint32_t>(std::strtoul(&status[at + label.size()], nullptr, 10));
}

/// Samples bear the kernel's own monotonic time, which must be ours to be put in windows.
void check_clock() {
  std::istringstream offsets(os::read_line("/proc/self/timens_offsets"));
  std::string clock;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;
  offsets >> clock >> seconds >> nanoseconds;
  if (seconds != 0 || nanoseconds != 0) {
    throw Error("this time namespace shifts the monotonic clock", "run the profiler outside it");
  }
}

os::Fd open_cgroup_folder(const std::string& path, long filesystem_type) {
  os::Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct statfs filesystem {};
  if (folder && (fstatfs(folder.get(), &filesystem) != 0 || filesystem.f_type != filesystem_type))
    folder.reset();
  return folder;
}

os::Fd find_v1_perf_cgroup(const std::string& name) {
  const std::string mount = os::find_cgroup_mount(os::kPerfController).folder;
  if (mount.empty()) return {};
  return open_cgroup_folder(name.starts_with(mount + "/") ? name : mount + "/" + name, CGROUP_SUPER_MAGIC);
}

}  // namespace

bool Scope::has_cpu(unsigned cpu) const {
  return cpus.empty() || std::binary_search(cpus.begin(), cpus.end(), cpu);
}

void check_scope(Scope& scope) {
  check_clock();
  for (std::uint32_t& pid : scope.pids) pid = process_of(pid);
  std::sort(scope.pids.begin(), scope.pids.end());
  scope.pids.erase(std::unique(scope.pids.begin(), scope.pids.end()), scope.pids.end());

  const std::vector<unsigned> possible = os::possible_cpus();
  const std::vector<unsigned> online = os::online_cpus();
  const std::string remedy = "choose among " + os::format_cpu_list(online);
  for (const unsigned cpu : scope.cpus) {
    if (!std::ranges::binary_search(possible, cpu)) {
      throw Error(fmt::format("this machine has no CPU {}", cpu), remedy);
    }
  }
  if (std::none_of(online.begin(), online.end(), [&](unsigned cpu) { return scope.has_cpu(cpu); })) {
    throw Error("none of the chosen CPUs is online", remedy);
  }
  if (!scope.cgroup.empty() && !find_v1_perf_cgroup(scope.cgroup)) open_cgroup(scope.cgroup);
}

std::string describe_scope(const Scope& scope) {
  std::string words = scope.cgroup.empty() ? "the whole machine" : "cgroup " + scope.cgroup;
  if (!scope.whole_machine()) words = fmt::format("pid {}", fmt::join(scope.pids, ","));
  return scope.cpus.empty() ? words : words + ", on CPU " + os::format_cpu_list(scope.cpus);
}

os::Fd open_cgroup(const std::string& name) {
  for (const std::string root : {"/sys/fs/cgroup/", "/sys/fs/cgroup/unified/", "/"}) {
    if (os::Fd folder = open_cgroup_folder(root + name, CGROUP2_SUPER_MAGIC)) return folder;
  }
  throw Error("there is no cgroup " + name, "give a cgroup v2 path as /proc/PID/cgroup shows it after 0::");
}

os::Fd open_perf_cgroup(const std::string& name) {
  if (!os::perf_uses_cgroup_v1()) return open_cgroup(name);
  if (os::Fd folder = find_v1_perf_cgroup(name)) return folder;
  throw Error("perf_event is bound to cgroup v1, and no cgroup " + name + " is mounted there",
              "give a path as /proc/PID/cgroup shows it after perf_event:, or sample the whole machine");
}

bool in_first_pid_namespace() {
  constexpr ino_t kFirstPidNamespace = 0xEFFFFFFC;  // The kernel fixes this number.
  struct stat ours {};
  return stat("/proc/self/ns/pid", &ours) != 0 || ours.st_ino == kFirstPidNamespace;
}

}  // namespace pmc::source
