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

/// The range, the scope, and whatever a reader must know before the figures.
std::string report_head(const query::Overview& overview, std::size_t width);
/// An event's samples and rate in one line, and more if something makes its figures less sure.
std::string event_head(const query::EventOverview& event, query::Population population, std::size_t width);

/// What the heads leave for the foot: the runs, the machine and the source,
std::string sampling_facts(const query::Overview& overview, std::size_t width);
/// and what an event counts, and how it was sampled.
std::string event_facts(const query::EventOverview& event, query::Population population, std::size_t width);
/// All of them.
std::string sampling_section(const query::Overview& overview, std::size_t width);

/// The sampling, CPU times, unnamed code, gaps and markers. A list is cut at the style's limit.
std::string report_foot(const query::Overview& overview, const OutputStyle& style);

inline constexpr const char* kIdleThreadsMeaning =
    "Idle threads are the kernel's and those that hardly ran. They are in no share or total; --all-waits "
    "unfolds them.";
/// For below a table that ends with the row of idle threads.
inline std::string idle_threads_line(std::size_t width) {
  return paragraph("  ", kIdleThreadsMeaning, width);
}

std::vector<Table::Column> key_columns(const query::Keys& keys);

/// "+20.0%", "x12.5", "new" or "gone".
std::string change_text(double before, double after);
inline std::string change_text(const query::Change& change) {
  return change_text(change.base_value, change.value);
}
/// What would decide the changes of an event that cannot be told, such as "record with --repeat 10".
std::string remedy_for_undecided(const query::Comparison& comparison, const query::EventComparison& event);

/// The last column of a tree, for rows that have the labels of CallLabel. `room` is its width.
std::vector<std::string> tree_cells(const std::vector<const std::vector<query::Label>*>& rows,
                                    std::size_t room);
const char* tree_title(query::CallView view);

}  // namespace pmc::present
