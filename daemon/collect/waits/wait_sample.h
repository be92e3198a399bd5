// SPDX-License-Identifier: GPL-2.0-or-later
// From the stack that a wait was taken with to the one that reports show.
#pragma once

#include "collect/waits/hook.h"
#include "collect/waits/kernel_index.h"

namespace pmc::waits {

/// The first two arguments of a system call, if the stack has those registers.
std::optional<std::array<std::uint64_t, 2>> arguments_in(const SampledStack& stack);

/// Why the thread was blocked, by the stack as the hook gave it.
Wait reason_of(const EndedWait& ended, const KernelIndex& kernel);

/// Sets the sample's pc and mode, and gives it a stack of its own if `keeps_stack`. A thread that was
/// preempted in its own code is charged there, and any other at the kernel function that waited.
void place_sample(EndedWait& ended, const SampledStack* stack, const KernelIndex& kernel, bool keeps_stack);

}  // namespace pmc::waits
