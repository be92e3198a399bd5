// SPDX-License-Identifier: GPL-2.0-or-later
// Which changes of a comparison are regressions.
#pragma once

#include "query/compare/comparison.h"

namespace pmc::query {

struct Rise {
  const EventComparison* event = nullptr;
  const RowChange* row = nullptr;  ///< Null for the whole event.
  const Change* change = nullptr;
};

/// For each event, the rows that rose by more than `percent` and matter, the largest first, and then its
/// whole if that rose so. Where totals rank the rows, they count too.
std::vector<Rise> regressions(const Comparison& comparison, double percent);

/// A large rise that the tests could not confirm, or else a whole in which they could not even have seen one.
/// With either, the lack of regressions proves nothing.
std::optional<Rise> unconfirmed_rise(const Comparison& comparison, double percent);

/// Threads that work less in a second wait more in it. So a gate on rates judges off-cpu only if the filter
/// asks for it, or if there is no other event.
void leave_out_waits(Comparison& comparison, const Filter& filter);

}  // namespace pmc::query
