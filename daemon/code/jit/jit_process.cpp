// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/jit_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <sstream>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/process_tree.h"
#include "base/os/untrusted_file.h"
#include "base/text/fields.h"

namespace pmc::code {
namespace {

/// A service may drop its privileges between its start and the writing of its map.
constexpr Nanos kReadCredentialsEvery = 500 * kMillisecond;

/// What follows `key` in the line that begins with it.
std::string_view line_after(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = text::take_until(text, '\n');
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return {};
}

std::optional<Credentials> credentials_of(std::uint32_t pid) {
  const std::string status = os::read_file(os::proc_path(pid, "status")).value_or("");
  const std::optional<os::ProcessStat> stat = os::read_stat(pid);
  if (status.empty() || !stat) return std::nullopt;
  const std::string_view pids = line_after(status, "NStgid:");
  const std::string_view uids = line_after(status, "Uid:");
  const auto last_number = [](std::string_view list) {
    return static_cast<std::uint32_t>(text::number_in(list.substr(list.rfind('\t') + 1)));
  };
  return Credentials{pids.empty() ? pid : last_number(pids), last_number(uids), stat->started};
}

ino_t namespace_at(const std::string& link) {
  struct stat status {};
  return stat(link.c_str(), &status) == 0 ? status.st_ino : 0;
}

bool is_our_tmp(const os::Fd& folder) {
  struct stat ours {};
  struct stat theirs {};
  return lstat("/tmp", &ours) == 0 && fstat(folder.get(), &theirs) == 0 && ours.st_dev == theirs.st_dev &&
         ours.st_ino == theirs.st_ino;
}

}  // namespace

bool JitProcess::exists(std::uint32_t pid) {
  return access(os::proc_path(pid, "").c_str(), F_OK) == 0;
}

JitProcess::State JitProcess::check() {
  struct stat folder {};
  if (stat(os::proc_path(pid_, "").c_str(), &folder) != 0) {
    ended_ = true;
    return State::ended;
  }
  if (ended_) return State::replaced;
  // Another process has another inode in /proc, though the kernel may also renumber that of the same one.
  const Nanos now = os::monotonic_now();
  if (folder.st_ino != proc_inode_ || (map_inode_ == 0 && now >= next_credentials_)) {
    const auto credentials = credentials_of(pid_);
    if (!credentials) return State::running;  // The next check finds that it has ended.
    ended_ = credentials_ && credentials_->started != credentials->started;
    if (ended_) return State::replaced;
    changed_user_ = changed_user_ || (credentials_ && credentials_->uid != credentials->uid);
    credentials_ = credentials;
    proc_inode_ = folder.st_ino;
    next_credentials_ = now + kReadCredentialsEvery;
  }
  find_tmp();
  return State::running;
}

void JitProcess::find_tmp() {
  const os::Fd root = os::locate(os::proc_path(pid_, "root"));
  if (!root) return;
  tmp_ = os::locate_without_links(root.get(), "/tmp");
  if (is_our_tmp(*tmp_)) tmp_.reset();
}

/// /tmp is open to all, so the file must be the process's own, and newer than the process.
JitProcess::Map JitProcess::find_new_map() {
  const std::string name = fmt::format("/perf-{}.map", credentials_ ? credentials_->own_pid : pid_);
  const os::Fd path_fd = os::locate_without_links(tmp_ ? tmp_->get() : AT_FDCWD, tmp_ ? name : "/tmp" + name);
  struct stat status {};
  if (!path_fd || fstat(path_fd.get(), &status) != 0 || status.st_ino == map_inode_) return {};
  const uid_t owner = credentials_ ? credentials_->uid : geteuid();
  if (status.st_uid != owner && (status.st_uid != 0 || status.st_nlink != 1)) return {};
  os::Fd file = os::open_located(path_fd);
  if (!file) return {};
  map_inode_ = status.st_ino;
  return {std::move(file), os::written_by(status.st_mtim) < started()};
}

Nanos JitProcess::started() const {
  const Nanos suspended = os::read_clock(CLOCK_BOOTTIME) - os::monotonic_now();
  return credentials_ ? credentials_->started - suspended : seen_ - kSecond;
}

/// The file is root's if the process may not be traced by its own user. It stays with the program that ran
/// when it was opened.
JitProcess::Memory JitProcess::open_memory() const {
  if (ended_ || !credentials_ || changed_user_) return {};
  const std::string path = os::proc_path(pid_, "mem");
  os::Fd memory(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto mounts = static_cast<std::uint32_t>(namespace_at(os::proc_path(pid_, "ns/mnt")));
  struct stat status {};
  if (!memory || mounts == 0 || stat(path.c_str(), &status) != 0 || status.st_uid != credentials_->uid)
    return {};
  return {std::move(memory), credentials_->uid != 0 ? credentials_->uid : mounts};
}

/// The kernel shows the offsets of the namespace that its children get, which is nearly always its own.
std::optional<Nanos> JitProcess::clock_offset() const {
  const ino_t own = namespace_at(os::proc_path(pid_, "ns/time"));
  if (own == 0 || own == namespace_at("/proc/self/ns/time")) return 0;
  if (own != namespace_at(os::proc_path(pid_, "ns/time_for_children"))) return std::nullopt;
  std::istringstream offsets(os::read_line(os::proc_path(pid_, "timens_offsets")));
  std::string clock;
  Nanos seconds = 0;
  Nanos nanoseconds = 0;
  return offsets >> clock >> seconds >> nanoseconds ? std::optional(seconds * kSecond + nanoseconds)
                                                    : std::nullopt;
}

/// An exec keeps the time of the start, and makes a new auxiliary vector.
std::uint64_t JitProcess::program_hash() const {
  static const std::string boot = os::read_line("/proc/sys/kernel/random/boot_id");
  if (ended_ || !credentials_ || boot.empty()) return 0;
  const std::string vector = os::read_file(os::proc_path(pid_, "auxv")).value_or("");
  if (vector.empty()) return 0;
  return std::hash<std::string>()(fmt::format("{} {} {}", boot, credentials_->started, vector));
}

}  // namespace pmc::code
