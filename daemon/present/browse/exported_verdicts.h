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

struct RangePair {
  query::Range base;
  query::Range now;
  bool operator==(const RangePair& other) const {
    return std::tie(base.since, base.until, now.since, now.until) ==
           std::tie(other.base.since, other.base.until, other.now.since, other.now.until);
  }
};

/// What goes before each of the `cuts` and what follows it, each up to the next cut. The latest come first.
std::vector<RangePair> pairs_at_cuts(query::History& history, std::span<const WallTime> cuts);

/// The same as verdicts_json() for as many of the first pairs as can be compared in a few seconds.
Json judged_pairs_json(query::History& history, const query::Overview& overview,
                       std::span<const RangePair> pairs, std::span<const query::TreeFrame> frames);

}  // namespace pmc::present
