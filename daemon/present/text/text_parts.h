// SPDX-License-Identifier: GPL-2.0-or-later
// What reports and comparisons share as text.
#pragma once

#include <string>
#include <vector>

#include "present/format.h"

namespace pmc::present {

/// One line or more of a head: "  Source   perf".
std::string head_item(const std::string& label, const std::string& words, std::size_t width);
std::string head_items(const std::string& label, const std::vector<std::string>& items, std::size_t width);

/// "2026-12-24 03:10:00 to 03:20:00 CET, 10m 00s sampled".
std::string describe_range(const query::Overview& overview);

/// Everything about the runs, the range and the filter.
std::string report_head(const query::Overview& overview, std::size_t width);

/// What an event counts, how it was sampled, and what was lost.
std::string event_head(const query::EventOverview& event, query::Population population, std::size_t width);

/// CPU times, unnamed code, gaps and markers. A list is cut at the style's limit.
std::string report_foot(const query::Overview& overview, const OutputStyle& style);

std::vector<Table::Column> key_columns(const query::Keys& keys);

/// "+20.0%", "x12.5", "new" or "gone".
std::string change_text(const query::Change& change);

}  // namespace pmc::present
