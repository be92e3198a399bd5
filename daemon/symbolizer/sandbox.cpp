// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/os/file.h"
#include "code/worker/protocol.h"
#include "symbolizer/system_call_filter.h"

namespace pmc::symbolizer {
namespace {

using Capabilities = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

/// The largest scratch file.
constexpr rlim_t kLargestFile = 2U << 30U;
constexpr rlim_t kMostOpenFiles = 16384;

// The steps below return whether they worked, and else leave the cause in errno.

bool call_with_capabilities(long call, Capabilities& capabilities) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  return syscall(call, &header, capabilities.data()) == 0;
}

bool become_first_to_be_killed() {
  const os::Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  return score && os::write_all(score.get(), "1000");
}

bool lower_limits() {
  const std::initializer_list<std::pair<int, rlim_t>> limits{{RLIMIT_CORE, 0},
                                                             {RLIMIT_MEMLOCK, 0},
                                                             {RLIMIT_MSGQUEUE, 0},
                                                             {RLIMIT_NPROC, 0},
                                                             {RLIMIT_FSIZE, kLargestFile}};
  // A query keeps a file open for each module.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max = std::min(files.rlim_max, kMostOpenFiles);
  bool lowered = setrlimit(RLIMIT_NOFILE, &files) == 0;
  for (const auto& [resource, most] : limits) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
    lowered = setrlimit(resource, &limit) == 0 && lowered;
  }
  return lowered;
}

/// The client has the capabilities that this process started with. Without CAP_KILL it could not end a worker
/// of another user, and that matters more.
bool change_user() {
  Capabilities held{};
  if (!call_with_capabilities(SYS_capget, held)) return false;
  errno = EPERM;
  if ((held[0].effective & CAP_TO_MASK(CAP_KILL)) == 0) return false;
  const bool grouped = setresgid(kWorkerId, kWorkerId, kWorkerId) == 0;
  return setresuid(kWorkerId, kWorkerId, kWorkerId) == 0 && grouped;
}

bool drop_capabilities() {
  Capabilities none{};
  return call_with_capabilities(SYS_capset, none);
}

}  // namespace

std::vector<std::string> enter_sandbox() {
  std::vector<std::string> missing;
  const auto note = [&](const char* part, bool done) {
    if (!done) missing.push_back(std::string(part) + " (" + os::error_text(errno) + ")");
  };
  note("a high OOM score", become_first_to_be_killed());
  note("a neutral working folder", chdir("/") == 0);
  if (geteuid() == 0) {
    note("leaving root's groups", getgroups(0, nullptr) == 0 || setgroups(0, nullptr) == 0);
    note("a user of its own", change_user());
  }
  note("resource limits", lower_limits());
  note("dropping capabilities", drop_capabilities());
  note("no_new_privs", prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  // A change of user resets the next two.
  note("protection from ptrace", prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0);
  note("dying with its parent", prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0);
  note("seccomp, which bars files and the network", filter_system_calls());
  return missing;
}

MemoryLimit::MemoryLimit() {
  const std::string status = os::read_file("/proc/self/status").value_or("");
  constexpr std::string_view kField = "VmData:";
  if (const std::size_t at = status.find(kField); at != std::string::npos)
    at_start_ = std::strtoull(status.c_str() + at + kField.size(), nullptr, 10) * 1024;
  getrlimit(RLIMIT_DATA, &inherited_);
}

void MemoryLimit::set(std::size_t bytes) {
  if (std::exchange(bytes_, bytes) == bytes) return;
  if (code::kSanitized) return;  // Sanitizers map much more than they use. The client still watches.
  const rlimit limit{std::min<rlim_t>(inherited_.rlim_cur, at_start_ + bytes), inherited_.rlim_max};
  setrlimit(RLIMIT_DATA, &limit);
}

}  // namespace pmc::symbolizer
