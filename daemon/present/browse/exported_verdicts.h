// SPDX-License-Identifier: GPL-2.0-or-later
// An exported page cannot ask for a diff, so it carries those that its reader is likely to want.
#pragma once

#include <span>

#include "present/json_parts.h"
#include "query/calls/frame.h"
#include "query/history.h"

namespace pmc::present {

/// For each event, by function and by module: the largest rows, all that changed, and each frame's row.
/// Throws Error.
Json verdicts_json(query::History& base, query::History& now, std::span<const query::TreeFrame> frames);

/// The same for what follows each of the last few `cuts`, against what goes before it. Those within the range
/// end a side.
Json verdicts_at_cuts(query::History& history, const query::Overview& overview,
                      std::span<const WallTime> cuts, std::span<const query::TreeFrame> frames);

}  // namespace pmc::present
