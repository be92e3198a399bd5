// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>

#include "query/explain/explanation.h"

namespace pmc::query {

/// Makes the profile of a selection. An explanation takes up to three.
using ProfileSource = std::function<Profile(const Selection&, const Breakdown&)>;

/// Without `reads_lines`, places are instructions. Throws Error, as when no cycles were sampled.
Explanation explain(const Selection& selection, const Breakdown& breakdown, bool reads_lines,
                    const ProfileSource& profile_of);

}  // namespace pmc::query
