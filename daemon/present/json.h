// SPDX-License-Identifier: GPL-2.0-or-later
// Profiles and comparisons as JSON. Keys are only ever added.
#pragma once

#include <string>

#include "query/compare/comparison.h"
#include "query/profile.h"

namespace pmc::present {

/// `recent`, if given, goes under the key "recent", in the same form.
std::string json_report(const query::Profile& profile, const query::Profile* recent = nullptr);

/// With at most `limit` rows for each event, unless that is 0.
std::string json_diff(const query::Comparison& comparison, std::size_t limit);

}  // namespace pmc::present
