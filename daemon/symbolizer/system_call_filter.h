// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

namespace pmc::symbolizer {

/// From now on the process can only compute, and use the descriptors that it is given. Any other system call
/// fails with EPERM. Returns false, with errno set, if seccomp is not to be had.
bool filter_system_calls();

}  // namespace pmc::symbolizer
