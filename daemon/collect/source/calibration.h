// SPDX-License-Identifier: GPL-2.0-or-later
// Times a sampling interrupt from the outside, as the gap that it leaves in a thread that reads the clock.
#pragma once

#include "collect/source/rate_control.h"
#include "collect/source/source.h"

namespace pmc::source {

/// For perf's samples with these stacks, from the cycle counter if `by_counter` and else from a timer. Where
/// no trial can be made, it gives what a virtual machine usually takes.
InterruptCost calibrate_interrupts(const StackSettings& stacks, bool by_counter);

}  // namespace pmc::source
