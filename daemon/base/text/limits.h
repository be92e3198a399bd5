// SPDX-License-Identifier: GPL-2.0-or-later
// Limits beyond which history is deleted. Read too small they would lose it, so these parsers take
// only what has one meaning. They throw UsageError.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/model/basics.h"

namespace pmc::text {

/// A duration with its unit: "30d", "90min", "1h30m", "6 months", "1y". A month is 31 days and a year
/// 366. "30" is refused, and so is "6m", which may be meant as months.
Nanos parse_retention(std::string_view text);

/// A size with its unit, or a number so large that it can only be bytes.
std::uint64_t parse_size_limit(std::string_view text);

/// Whether it holds a number such as "2.000", which in much of the world is two thousand.
bool may_group_thousands(std::string_view text);

}  // namespace pmc::text
