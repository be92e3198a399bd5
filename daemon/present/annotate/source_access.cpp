// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotate/source_access.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <filesystem>

#include "base/os/file.h"
#include "base/os/privileges.h"
#include "base/os/untrusted_file.h"

namespace pmc::present {
namespace {

constexpr int kCheckMilliseconds = 20'000;

std::string path_of(const os::Fd& file) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file.get()), ignored);
}

/// The path that /proc gives may be one in another mount namespace, so it is looked up again from the folder.
/// Whoever can write the folder could also give another user's file a second name there, and whoever can
/// write its parent could put a link to / in its place.
bool lies_in(const os::Fd& place, const std::string& dir) {
  std::error_code ignored;
  const os::Fd folder = os::locate_without_links(AT_FDCWD, std::filesystem::absolute(dir, ignored));
  std::string inside = path_of(folder);
  if (!folder || !inside.starts_with('/')) return false;
  if (inside == "/") inside.clear();
  const std::string path = path_of(place);
  if (!path.starts_with(inside + "/")) return false;
  const os::Fd again = os::locate_without_links(folder.get(), path.substr(inside.size()));
  struct stat first {};
  struct stat second {};
  return again && fstat(place.get(), &first) == 0 && fstat(again.get(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino &&
         (first.st_nlink == 1 || (first.st_mode & S_IROTH) != 0);
}

/// What the kernel's own files hold depends on who reads them, whatever their modes say.
bool is_the_kernels(const os::Fd& place) {
  struct statfs filesystem {};
  return fstatfs(place.get(), &filesystem) != 0 || filesystem.f_type == PROC_SUPER_MAGIC ||
         filesystem.f_type == SYSFS_MAGIC;
}

[[noreturn]] void run_check(int result, const std::function<std::string()>& check) {
  try {
    if (dup2(result, STDIN_FILENO) == STDIN_FILENO) {
      closefrom(STDIN_FILENO + 1);
      // One write of this size arrives whole.
      if (os::give_up_root()) os::write_all(STDIN_FILENO, ("=" + check()).substr(0, PIPE_BUF));
    }
  } catch (const std::exception&) {
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

os::Fd open_public_source(const std::string& path, const std::vector<std::string>& dirs) {
  const os::Fd place = os::locate(path);
  if (!place || is_the_kernels(place)) return {};
  const bool allowed = os::everyone_may_read(place.get()) ||
                       std::ranges::any_of(dirs, [&](const std::string& dir) { return lies_in(place, dir); });
  return allowed ? os::open_located(place) : os::Fd();
}

std::string as_nobody(const std::function<std::string()>& check) {
  if (geteuid() != 0) return check();
  std::array<int, 2> ends{-1, -1};
  const bool piped = pipe2(ends.data(), O_CLOEXEC) == 0;
  const os::Fd reading(ends[0]);
  os::Fd writing(ends[1]);
  const pid_t child = piped ? fork() : -1;
  if (child < 0) return "it cannot be checked: " + os::error_text(errno);
  if (child == 0) run_check(writing.get(), check);
  writing.reset();
  std::string answer(PIPE_BUF, '\0');
  pollfd ready{reading.get(), POLLIN};
  const bool came = TEMP_FAILURE_RETRY(poll(&ready, 1, kCheckMilliseconds)) > 0;
  answer.resize(came ? std::max<ssize_t>(0, read(reading.get(), answer.data(), answer.size())) : 0);
  if (!came) kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return answer.starts_with('=') ? answer.substr(1) : "checking it failed";
}

}  // namespace pmc::present
