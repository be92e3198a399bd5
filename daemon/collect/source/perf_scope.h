// SPDX-License-Identifier: GPL-2.0-or-later
// Whether the perf source samples whole CPUs, or follows each thread.
#pragma once

#include "collect/source/source.h"

namespace pmc::source {

/// Whole CPUs wherever this user may; source/descent_filter.h says why. Also lifts the soft limit on open
/// files. Throws Error if the threads can be sampled in neither way.
bool samples_whole_cpus(const Settings& settings);

}  // namespace pmc::source
