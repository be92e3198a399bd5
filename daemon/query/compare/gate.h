// SPDX-License-Identifier: GPL-2.0-or-later
// Which changes of a comparison are regressions.
#pragma once

#include <vector>

#include "query/compare/comparison.h"

namespace pmc::query {

/// The event's rows that rose by more than `percent` and matter, the largest first, and then its whole
/// if that rose so.
std::vector<const Change*> regressions(const EventComparison& event, Per per, double percent);

}  // namespace pmc::query
