// SPDX-License-Identifier: GPL-2.0-or-later
// The runs, hours, windows and markers that can be read of a database that may be damaged. Each list is in
// the order of writing, and Database::met_damage() tells whether any may be missing.
#pragma once

#include <functional>
#include <vector>

#include "store/local/database.h"

namespace pmc::store {

std::vector<StoredRun> readable_runs(Database& database);
std::vector<WindowSpan> readable_hours(Database& database);
std::vector<WindowSpan> readable_windows(Database& database, WindowId first, WindowId last);
/// Those of the windows from `first` to `last` that are `wanted`.
std::vector<Marker> readable_markers(Database& database, WindowId first, WindowId last,
                                     const std::function<bool(const Marker&)>& wanted);

/// A row with the columns window_id, place, time, name, value, pid, uid and trusted.
Marker marker_in(const Statement& row);

/// The hours whose rows are lost, made up from the windows that are in none of `hours`.
std::vector<WindowSpan> rebuild_hours(Database& database, const std::vector<StoredRun>& runs,
                                      const std::vector<WindowSpan>& hours);

}  // namespace pmc::store
