// SPDX-License-Identifier: GPL-2.0-or-later
// Local time, by the TZ variable or the system's zone.
#pragma once

#include <string>
#include <vector>

#include "base/model/basics.h"

namespace pmc::text {

/// How far local time is ahead of UTC at that moment.
Nanos zone_offset(WallTime time);

/// The moments at which the local clock shows `shown`: none or two on the days that it is changed.
std::vector<WallTime> moments_showing(WallTime shown);

/// Local time in strftime's `format`.
std::string format_local(WallTime time, const char* format);

/// "2026-12-24T03:10:00+01:00", with milliseconds if it has any.
std::string iso_time(WallTime time);

/// The start of the step that holds `time`. Steps are in line with the local clock and calendar.
WallTime step_start(WallTime time, Nanos step);

}  // namespace pmc::text
