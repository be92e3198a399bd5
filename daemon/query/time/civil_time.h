// SPDX-License-Identifier: GPL-2.0-or-later
// Dates and times of day as people type them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/model/basics.h"

namespace pmc::query {

/// A time as a calendar and a clock show it. At least one of the first two is there.
struct CivilTime {
  std::optional<std::int64_t> day;  ///< Since 1970.
  std::optional<Nanos> clock;       ///< Since midnight.
  std::optional<Nanos> zone;        ///< Ahead of UTC; none for local time.
  std::string zone_name;            ///< An abbreviation that the local zone must have then, or empty.
};

/// Takes lower case. Returns nothing if `text` has another form, and throws UsageError if it has
/// this form and is impossible or ambiguous. A day without a year is the last before `now`.
std::optional<CivilTime> parse_civil_time(std::string_view text, WallTime now);

/// Takes the forms of the environment's LC_TIME, in local time or UTC, and only if printing the result
/// gives `text` again; so the weekday and the zone are checked too. Returns nothing for other text.
std::optional<CivilTime> parse_locale_time(std::string_view text, WallTime now);

/// The day that a clock in `zone`, or else the local one, shows at `time`.
std::int64_t day_in_zone(WallTime time, std::optional<Nanos> zone);

}  // namespace pmc::query
