// SPDX-License-Identifier: GPL-2.0-or-later
// btrfs numbers the inodes of each subvolume by itself, and a mapping's record names no subvolume.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "base/os/fd.h"

namespace pmc::process {

/// Whether an inode of that number and generation, in any subvolume of the open file's filesystem, was
/// written otherwise than the others. It cannot be told without CAP_SYS_ADMIN, or if `may_ask` refuses a
/// subvolume.
std::optional<bool> differs_between_subvolumes(const os::Fd& file, std::uint64_t inode,
                                               std::uint64_t generation,
                                               const std::function<bool()>& may_ask);

}  // namespace pmc::process
