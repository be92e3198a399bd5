// SPDX-License-Identifier: GPL-2.0-or-later
// Opens files whose paths other users control. A FIFO or a device is never opened, since that
// could block or act, and a lease is not waited for.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/os/fd.h"

namespace pmc::os {

/// An O_PATH descriptor for the absolute `path` under the folder `root` (AT_FDCWD: our own root).
/// None if any part of the path is a symbolic link.
Fd locate_without_links(int root, const std::string& path);

/// How that is done on a kernel without openat2().
Fd locate_by_steps(int root, const std::string& path);

/// An O_PATH descriptor, following links: for paths in /proc, and those that the operator chose.
Fd locate(const std::string& path);

/// Opens what was located for reading, if it is a regular file on a filesystem whose files still close.
Fd open_located(const Fd& place);

/// Whether every user of this machine could open the file now, by the path that it has. It may block.
bool everyone_may_read(int file);

/// The bytes that an open file has now; nothing if they are more than `most`, or cannot be read.
std::optional<std::string> read_at_most(const Fd& file, off_t most);

inline Fd open_regular(const std::string& path) {
  return open_located(locate(path));
}

/// As far as the inode, the size and the time of the last write tell.
inline bool has_same_contents(const struct stat& one, const struct stat& other) {
  return one.st_ino == other.st_ino && one.st_size == other.st_size &&
         one.st_mtim.tv_sec == other.st_mtim.tv_sec && one.st_mtim.tv_nsec == other.st_mtim.tv_nsec;
}

}  // namespace pmc::os
