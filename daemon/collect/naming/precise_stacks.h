// SPDX-License-Identifier: GPL-2.0-or-later
// The CPU records a precise sample's instruction at once, but its stack is that of the interrupt, which comes
// some instructions later.
#pragma once

#include "base/model/window.h"

namespace pmc::collect {

/// For a named window, in which the stacks of precise events still begin with the interrupted instruction.
/// Where the sampled function was still running, or had made a few calls, its callers there become the
/// sample's. Every other sample gets a truncated stack without callers.
void join_precise_stacks(Window& window);

}  // namespace pmc::collect
