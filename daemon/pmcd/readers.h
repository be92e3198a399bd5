// SPDX-License-Identifier: GPL-2.0-or-later
// Letting a group read what the daemon writes.
#pragma once

#include <string>

namespace pmc::pmcd {

/// Makes the group the daemon's own, so that new files belong to it. Throws Error.
void join_group(const std::string& name);

/// Gives the daemon's group a store's folder, and those of the daemon's files that are there already.
void share_store(const std::string& dir);

}  // namespace pmc::pmcd
