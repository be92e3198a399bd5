// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

namespace pmc::os {

/// The calling thread becomes nobody for good, and ends with its parent. False if it still has privileges.
bool give_up_root();

}  // namespace pmc::os
