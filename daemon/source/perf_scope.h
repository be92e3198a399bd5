// SPDX-License-Identifier: GPL-2.0-or-later
// Whether the perf source follows each thread, or samples whole CPUs and leaves the sorting to a Lineage.
#pragma once

#include <string>

#include "source/source.h"

namespace pmc::source {

struct PerfScope {
  Scope scope;       ///< What to open events for.
  std::string note;  ///< If the reason for whole CPUs is worth telling.
};

/// Also lifts the soft limit on open files. Throws Error if the threads can be sampled in neither way.
PerfScope choose_perf_scope(const Settings& settings);

}  // namespace pmc::source
