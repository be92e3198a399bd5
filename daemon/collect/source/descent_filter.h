// SPDX-License-Identifier: GPL-2.0-or-later
// Samples processes by way of whole CPUs.
//
// An event that follows a thread begins each new thread with a whole period, so it never samples a short
// one, and the kernel takes it from a setuid program. A CPU's event has neither fault.
#pragma once

#include <memory>

#include "collect/source/source.h"

namespace pmc::source {

/// Passes on what `whole_cpus` yields of the processes in the settings' scope, and of those that they start.
std::unique_ptr<Source> filter_by_descent(std::unique_ptr<Source> whole_cpus, const Settings& settings);

}  // namespace pmc::source
