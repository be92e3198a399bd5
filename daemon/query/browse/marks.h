// SPDX-License-Identifier: GPL-2.0-or-later
// A flame graph makes no judgement of its own: a frame takes the mark of its row in a diff.
#pragma once

#include <span>
#include <vector>

#include "query/calls/frame.h"
#include "query/compare/comparison.h"
#include "query/compare/matching.h"

namespace pmc::query {

/// By frame, the row that the comparison has for its code, or null. Where that has a row for each reason for
/// waiting, it is the largest significant one. The frames may be of another History than the comparison, and
/// both must still exist.
std::vector<const RowChange*> rows_of_frames(std::span<const TreeFrame> frames, const EventComparison& event,
                                             const Matching& matching);

}  // namespace pmc::query
