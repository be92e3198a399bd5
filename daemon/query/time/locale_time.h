// SPDX-License-Identifier: GPL-2.0-or-later
// Times as date and journalctl print them in the user's language.
#pragma once

#include "query/time/civil_time.h"

namespace pmc::query {

/// Takes the forms of the environment's LC_TIME, in local time or UTC, and only if printing the result
/// gives `text` again; so the weekday and the zone are checked too. Returns nothing for other text.
std::optional<CivilTime> parse_locale_time(std::string_view text, WallTime now);

}  // namespace pmc::query
