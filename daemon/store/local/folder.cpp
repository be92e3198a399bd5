// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/folder.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <array>
#include <cerrno>

#include "base/os/fd.h"
#include "store/local/damaged_files.h"
#include "store/local/local_scan.h"
#include "store/local/report_files.h"
#include "store/local/schema.h"

namespace pmc::store {
namespace {

bool could_be_reserve(const std::string& path, const struct stat& status) {
  if (!S_ISREG(status.st_mode) || status.st_nlink != 1 || status.st_uid != geteuid() ||
      static_cast<std::uint64_t>(status.st_size) > kLargestReserve) {
    return false;
  }
  const os::Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  std::array<char, 16384> chunk{};
  for (;;) {
    const ssize_t got = read(file.get(), chunk.data(), chunk.size());
    if (got <= 0) return got == 0;
    if (std::string_view(chunk.data(), got).find_first_not_of('\0') != std::string_view::npos) return false;
  }
}

}  // namespace

std::vector<std::string> own_files(const std::string& dir) {
  std::vector<std::string> paths;
  for (const char* suffix : {"", "-wal", "-shm"}) paths.push_back(database_path(dir) + suffix);
  for (const DamagedFile& file : list_damaged_files(dir)) {
    for (const char* suffix : {"", "-wal"}) paths.push_back(file.path + suffix);
  }
  for (ReportFile& report : list_reports(dir, starts_of(LocalScan(dir).runs()))) {
    paths.push_back(std::move(report.path));
  }
  return paths;
}

std::optional<std::uint64_t> regular_file_size(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

std::uint64_t daemon_log_bytes(const std::string& dir) {
  std::uint64_t bytes = 0;
  for (const char* name : {"/pmcd.log", "/pmcd.1.log"}) {
    const std::uint64_t size = regular_file_size(dir + name).value_or(0);
    if (size <= kLargestDaemonLog) bytes += size;
  }
  return bytes;
}

std::uint64_t disk_size(const std::string& dir) {
  struct statvfs disk {};
  return statvfs(dir.c_str(), &disk) == 0 && disk.f_blocks > 0 ? disk.f_blocks * disk.f_frsize : UINT64_MAX;
}

std::uint64_t disk_free(const std::string& dir) {
  struct statvfs disk {};
  return statvfs(dir.c_str(), &disk) == 0 ? disk.f_bavail * disk.f_frsize : 0;
}

bool Reserve::is_untouched() const {
  struct stat now {};
  return held_ && lstat(path_.c_str(), &now) == 0 && now.st_ino == held_->st_ino &&
         now.st_size == held_->st_size && now.st_mtim.tv_sec == held_->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == held_->st_mtim.tv_nsec;
}

/// Takes the first name that is free, or that an earlier writer's reserve has.
void Reserve::find() {
  held_.reset();
  for (int number = 0; !held_; ++number) {
    path_ = dir_ + "/reserve" + (number == 0 ? "" : "." + std::to_string(number));
    struct stat status {};
    if (lstat(path_.c_str(), &status) != 0) return;
    if (could_be_reserve(path_, status)) held_ = status;
  }
}

int Reserve::hold(std::uint64_t size) {
  if (size == 0) return 0;
  if (!is_untouched()) find();
  if (this->size() == size) return 0;
  release();
  const os::Fd file(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode));
  const int error = file ? posix_fallocate(file.get(), 0, static_cast<off_t>(size)) : errno;
  if (error == 0) {
    fstat(file.get(), &held_.emplace());
  } else if (file) {
    unlink(path_.c_str());
  }
  return error;
}

void Reserve::release() {
  if (is_untouched()) unlink(path_.c_str());
  held_.reset();
}

}  // namespace pmc::store
