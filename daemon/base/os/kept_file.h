// SPDX-License-Identifier: GPL-2.0-or-later
// Closing a file waits for its filesystem's server, and a user's FUSE server need never answer.
#pragma once

#include <sys/types.h>

#include <memory>

#include "base/os/fd.h"

namespace pmc::os {

/// For a user's file that outlives the job that opened it. Any thread can let go of it without waiting.
std::shared_ptr<const Fd> keep_open(Fd file);

/// Whether no more files should be opened on the filesystem of `place`, since earlier ones do not close.
bool closes_hang(const Fd& place, dev_t device);

}  // namespace pmc::os
