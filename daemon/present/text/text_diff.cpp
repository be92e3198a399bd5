// SPDX-License-Identifier: GPL-2.0-or-later
// A comparison for people.
#include <fmt/core.h>

#include <algorithm>

#include "present/format.h"
#include "present/text/numbers.h"
#include "present/text/text_parts.h"

namespace pmc::present {
namespace {

std::vector<std::string> change_cells(const query::Change& change, Unit unit) {
  const double effect = change.value - change.base_value;
  std::vector<std::string> cells{format_amount(change.base_value, unit), format_amount(change.value, unit),
                                 (effect > 0 ? "+" : "") + format_amount(effect, unit), change_text(change),
                                 change.significant ? "*" : ""};
  for (const query::Label& label : change.labels) cells.push_back(query::label_text(label));
  return cells;
}

std::string changes_table(const query::Comparison& comparison, const query::EventComparison& event,
                          const OutputStyle& style) {
  std::vector<Table::Column> columns{{"Base"}, {"New"}, {"Effect"}, {"Change"}, {""}};
  for (Table::Column& column : key_columns(comparison.keys)) columns.push_back(std::move(column));
  Table table(columns);
  const std::size_t shown = style.shown(event.rows.size());
  for (std::size_t row = 0; row < shown; ++row) table.add_row(change_cells(event.rows[row], event.unit));
  std::string out = shown == 0 ? "" : "\n" + table.render(style.width);
  if (shown < event.rows.size()) {
    const auto marked =
        std::count_if(event.rows.begin() + static_cast<std::ptrdiff_t>(shown), event.rows.end(),
                      [](const query::Change& change) { return change.significant; });
    out += fmt::format("  and {}, {} significant; --limit 0 lists all\n",
                       counted(event.rows.size() - shown, "more row"), marked);
  }
  return out;
}

std::string side_words(const query::Overview& side, query::Per per) {
  if (per == query::Per::run) return describe_range(side) + " in " + counted(side.runs.size(), "run");
  return fmt::format("{}{}", describe_range(side),
                     side.gaps.empty() ? "" : ", " + counted(side.gaps.size(), "gap"));
}

}  // namespace

std::string change_text(const query::Change& change) {
  const std::optional<double> relative = change.relative();
  if (!relative) return change.value > 0 ? "new" : "0";
  if (change.value == 0) return "gone";
  return *relative >= 9 ? fmt::format("x{:.1f}", *relative + 1) : fmt::format("{:+.1f}%", *relative * 100);
}

std::string text_diff(const query::Comparison& comparison, const OutputStyle& style) {
  const std::size_t width = style.width;
  std::string out = head_item("Base", side_words(comparison.base, comparison.per), width) +
                    head_item("New", side_words(comparison.now, comparison.per), width) +
                    head_item("Filter", comparison.now.filter, width) +
                    head_items("Note", comparison.notes, width) +
                    head_items("Warning", comparison.warnings, width);
  for (const query::EventComparison& event : comparison.events) {
    const query::Change& whole = event.whole;
    out += "\n" +
           paragraph("",
                     fmt::format("{}, per {}: from {} to {}, {}{}", event.name,
                                 query::per_name(comparison.per), format_amount(whole.base_value, event.unit),
                                 format_amount(whole.value, event.unit), change_text(whole),
                                 whole.significant ? " *" : ""),
                     width);
    out += changes_table(comparison, event, style);
  }
  return out + "\n" +
         paragraph(
             "* ",
             fmt::format(
                 "Significant: beyond both sampling error and the variation between {}, allowing for the "
                 "number of rows.",
                 comparison.per == query::Per::run ? "runs" : "windows"),
             width);
}

}  // namespace pmc::present
