// SPDX-License-Identifier: GPL-2.0-or-later
// The last step of naming: what an idle CPU did goes to [idle], and its interrupts count as work.
#pragma once

#include "collect/tally.h"

namespace pmc::collect {

/// The window has its names, and the kernel's locations still hold addresses. Unless the source
/// `knows_contexts`, those of the samples with pid 0 are worked out from their code.
void set_idle_apart(Tally& tally, bool knows_contexts);

}  // namespace pmc::collect
