// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/types.h>

#include "base/os/fd.h"

namespace pmc::os {

/// A descriptor that becomes readable when the process ends; none, with errno set, if there is no such
/// process. It is a pidfd where the kernel has those.
Fd watch_process(pid_t pid);

}  // namespace pmc::os
