// SPDX-License-Identifier: GPL-2.0-or-later
// Whether an open file is the inode that a mapping names, where stat() does not simply say.
#pragma once

#include <sys/stat.h>

#include "base/model/record.h"
#include "base/os/fd.h"

namespace pmc::process {

/// `path_fd` is an O_PATH descriptor, and `status` is what fstat() says of it. It may block.
bool is_mapped_inode(const os::Fd& path_fd, const struct stat& status, const Mapping& mapping);

bool is_on_overlayfs(const os::Fd& path_fd);

}  // namespace pmc::process
