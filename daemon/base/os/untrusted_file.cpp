// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/untrusted_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <sys/syscall.h>
#include <filesystem>

#include <cerrno>
#include <deque>
#include <filesystem>

#include "base/os/kept_file.h"
#include "base/os/kernel_features.h"

namespace pmc::os {

// The kernel is never asked for a parent, which a rename could have put outside the root.
Fd locate_by_steps(int root, const std::string& path) {
  constexpr std::size_t kMostParents = 32;
  std::deque<Fd> parents;  // One that has been dropped is none.
  Fd place(openat(root, root == AT_FDCWD ? "/" : ".", O_PATH | O_CLOEXEC));
  for (const auto& name : std::filesystem::path(path).relative_path()) {
    const bool descends = !name.empty() && name != "." && name != "..";
    Fd next(openat(place.get(), descends ? name.c_str() : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status {};
    if (!next || fstat(next.get(), &status) != 0) return {};
    if (descends) {
      parents.push_back(std::exchange(place, std::move(next)));
      if (parents.size() > kMostParents) parents[parents.size() - kMostParents - 1].reset();
    } else if (name == ".." && !parents.empty()) {
      place = std::move(parents.back());
      parents.pop_back();
    }
    if (!place || S_ISLNK(status.st_mode)) {
      errno = ELOOP;
      return {};
    }
  }
  return place;
}

Fd locate_without_links(int root, const std::string& path) {
  if (!path.starts_with('/') || path.find('\0') != std::string::npos) return {};
  if (!kernel_has(Feature::openat2)) return locate_by_steps(root, path);
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  if (root != AT_FDCWD) how.resolve |= RESOLVE_IN_ROOT;
  return Fd(static_cast<int>(syscall(SYS_openat2, root, path.c_str(), &how, sizeof how)));
}

Fd locate(const std::string& path) {
  return Fd(open(path.c_str(), O_PATH | O_CLOEXEC));
}

Fd open_located(const Fd& place) {
  struct stat status {};
  if (!place || fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  if (closes_hang(place, status.st_dev)) {
    errno = EAGAIN;
    return {};
  }
  const std::string same_file = "/proc/self/fd/" + std::to_string(place.get());
  return Fd(open(same_file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

bool everyone_may_read(int file) {
  std::error_code error;
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), error);
  struct stat opened {};
  struct stat found {};
  if (!path.starts_with('/') || fstat(file, &opened) != 0) return false;
  // Each step is taken from the folder that was checked, so that no rename or link can come between them.
  Fd place = locate("/");
  for (const auto& name : std::filesystem::path(path).relative_path()) {
    place = Fd(openat(place.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!place || fstat(place.get(), &found) != 0 || S_ISLNK(found.st_mode)) return false;
    // A list of rights, or the bits of the group, may shut out some whom the last bits let in.
    const mode_t needed = S_ISDIR(found.st_mode) ? S_IXGRP | S_IXOTH : S_IRGRP | S_IROTH;
    const std::string same_file = "/proc/self/fd/" + std::to_string(place.get());
    if ((found.st_mode & needed) != needed ||
        getxattr(same_file.c_str(), "system.posix_acl_access", nullptr, 0) > 0)
      return false;
  }
  return found.st_dev == opened.st_dev && found.st_ino == opened.st_ino;
}

std::optional<std::string> read_at_most(const Fd& file, off_t most) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_size > most) return std::nullopt;
  std::string bytes(status.st_size, '\0');
  if (read(file.get(), bytes.data(), bytes.size()) != status.st_size) return std::nullopt;
  return bytes;
}

}  // namespace pmc::os
