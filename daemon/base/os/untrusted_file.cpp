// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/os/untrusted_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>

#include "base/os/kept_file.h"

namespace pmc::os {

Fd locate_without_links(int root, const std::string& path) {
  if (!path.starts_with('/')) return {};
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

std::optional<std::string> read_at_most(const Fd& file, off_t most) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_size > most) return std::nullopt;
  std::string bytes(status.st_size, '\0');
  if (read(file.get(), bytes.data(), bytes.size()) != status.st_size) return std::nullopt;
  return bytes;
}

}  // namespace pmc::os
