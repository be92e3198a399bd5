// SPDX-License-Identifier: GPL-2.0-or-later
// What an exported page holds and a served page asks for alike. docs/api.md has the keys.
#pragma once

#include <span>

#include "present/json_parts.h"
#include "query/browse/periods.h"
#include "query/calls/frame.h"
#include "query/compare/comparison.h"

namespace pmc::present {

/// Adds the title, the range, the runs, and the offsets of local time.
Object& add_history(Object& object, const std::vector<query::RunPeriod>& runs, const std::string& filter);

/// Adds the range with its gaps, the notes and the warnings.
Object& add_head(Object& object, const query::Overview& overview);
/// Adds the events' sums, the markers, and how it was sampled.
Object& add_events(Object& object, const query::Overview& overview);
std::string facts_text(const query::Overview& overview);

/// Its label, its module, and the kind of code that colours it.
Json frame_json(const query::TreeFrame& frame);

/// Adds a row's own figures, as a part of `whole`.
Object& add_figures(Object& object, const Amount& part, const Amount& whole, double seconds);
/// Both values, and the verdict of pmcctl diff.
Json verdict_json(const query::Change& change);
Json compared_row_json(const query::Comparison& comparison, const query::EventComparison& event,
                       const query::RowChange& row);
/// What holds for all rows: what they are per, the base's range, the whole event's change, and remarks.
Json comparison_head_json(const query::Comparison& comparison, const query::EventComparison& event);

/// The event of that name. Throws Error if a side lacks it.
const query::EventComparison& compared_event(const query::Comparison& comparison, const std::string& name);

/// The whole document, on one line.
std::string compact(Object& object);

}  // namespace pmc::present
