// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <vector>

#include "os/fd.h"

namespace pmc::store {
namespace {

struct Listed {
  WallTime written = 0;
  std::string name;
  std::uint64_t size = 0;
  bool folder = false;
};

std::vector<Listed> list_folder(const std::string& dir) {
  std::vector<Listed> files;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(dir.c_str()), closedir);
  if (!folder) return files;
  while (const dirent* entry = readdir(folder.get())) {  // NOLINT(concurrency-mt-unsafe): a private stream
    const std::string name = static_cast<const char*>(entry->d_name);
    struct stat status {};
    if (name == "." || name == "..") continue;
    if (fstatat(dirfd(folder.get()), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    files.push_back({status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec, name,
                     static_cast<std::uint64_t>(status.st_size), S_ISDIR(status.st_mode)});
  }
  return files;
}

}  // namespace

std::string reports_folder(const std::string& dir) {
  return dir + (dir.ends_with('/') ? "" : "/") + "reports";
}

std::uint64_t folder_size(const std::string& dir) {
  std::uint64_t size = 0;
  for (std::vector<std::string> pending{dir}; !pending.empty();) {
    const std::string folder = pending.back() + "/";
    pending.pop_back();
    for (const Listed& file : list_folder(folder)) {
      size += file.size;
      if (file.folder) pending.push_back(folder + file.name);
    }
  }
  return size;
}

std::uint64_t disk_size(const std::string& dir) {
  struct statvfs disk {};
  return statvfs(dir.c_str(), &disk) == 0 && disk.f_blocks > 0 ? disk.f_blocks * disk.f_frsize : UINT64_MAX;
}

void prune_reports(const std::string& dir, WallTime oldest, std::uint64_t room) {
  const std::string folder = reports_folder(dir) + "/";
  std::vector<Listed> files = list_folder(folder);
  std::ranges::sort(files, std::greater<>(), &Listed::written);
  std::uint64_t size = 0;
  for (const Listed& file : files) {
    if (!file.name.starts_with(kDatedReportPrefix)) continue;
    size += file.size;
    if (file.written < oldest || size > room) unlink((folder + file.name).c_str());
  }
}

bool Reserve::hold(std::uint64_t size) {
  if (size == 0) return true;
  const auto length = static_cast<off_t>(size);
  struct stat status {};
  if (lstat(path_.c_str(), &status) == 0 && status.st_size == length) return true;
  release();
  const os::Fd file(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  const int error = file ? posix_fallocate(file.get(), 0, length) : errno;
  if (error != 0) release();
  return error != ENOSPC && error != EDQUOT;
}

void Reserve::release() {
  unlink(path_.c_str());
}

}  // namespace pmc::store
