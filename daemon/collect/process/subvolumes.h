// SPDX-License-Identifier: GPL-2.0-or-later
// btrfs numbers the inodes of each subvolume by itself, and a mapping's record names no subvolume.
#pragma once

#include <cstdint>

#include "base/os/fd.h"

namespace pmc::process {

/// Whether an inode of that number and generation, in any subvolume of the open file's filesystem, was
/// written otherwise than the others. It is false without CAP_SYS_ADMIN, and true if there are too many to
/// ask.
bool differs_between_subvolumes(const os::Fd& file, std::uint64_t inode, std::uint64_t generation);

}  // namespace pmc::process
