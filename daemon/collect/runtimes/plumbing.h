// SPDX-License-Identifier: GPL-2.0-or-later
// Samples that an interpreter took for its own work belong to the line that it was running.
#pragma once

#include "collect/tally.h"

namespace pmc::collect {

/// Gives kInPlumbing to the counts of a named window in which nothing but plumbing lies between the sampled
/// instruction and an interpreted frame.
void mark_plumbing(Window& window);

}  // namespace pmc::collect
