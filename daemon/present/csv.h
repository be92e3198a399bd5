// SPDX-License-Identifier: GPL-2.0-or-later
// Profiles and comparisons as one table each, with a line for every event and row.
#pragma once

#include <string>

#include "query/compare/comparison.h"
#include "query/profile.h"

namespace pmc::present {

std::string csv_report(const query::Profile& profile);

/// With at most `limit` rows for each event, unless that is 0.
std::string csv_diff(const query::Comparison& comparison, std::size_t limit);

}  // namespace pmc::present
