// SPDX-License-Identifier: GPL-2.0-or-later
// The event "wall", which a query makes of cpu-clock and off-cpu. No store holds it.
#pragma once

#include <array>
#include <string_view>

#include "base/model/wait.h"
#include "query/catalog.h"

namespace pmc::query {

inline constexpr std::array<std::string_view, 2> kWallParts{"cpu-clock", kOffCpuEvent};

bool asks_for_wall(const Filter& filter);
bool is_wall_part(std::string_view event);
/// How a part was sampled, under the name of the whole.
EventKind as_wall(EventKind part);

/// Whether both parts were counting, but not for equally long.
bool wall_parts_differ(const store::WindowStats& stats, Catalog& catalog);

/// Gives the parts one active time, which is the longer, and scales the other part up to it, so that both
/// keep their rates. Returns false, and leaves them no active time, if only one of them was counting.
bool join_wall_parts(store::Summary& summary, store::Detail& detail, Catalog& catalog);

}  // namespace pmc::query
