// SPDX-License-Identifier: GPL-2.0-or-later
// A call report for people.
#include <fmt/core.h>

#include <algorithm>

#include "base/text/escape.h"
#include "base/text/shorten.h"
#include "present/format.h"
#include "present/text/numbers.h"
#include "present/text/text_parts.h"
#include "query/waits.h"

namespace pmc::present {
namespace {

constexpr std::size_t kShareColumns = 16;
constexpr std::size_t kRateColumn = 12;
constexpr std::size_t kWidthForRates = 100;
constexpr std::size_t kNarrowestTree = 16;

using Labels = std::vector<query::Label>;

std::size_t number_in(const Labels& row, query::CallLabel label) {
  const auto* number = std::get_if<std::int64_t>(&row[label]);
  return number == nullptr ? 0 : static_cast<std::size_t>(*number);
}

/// The lines that lead to each row. An only child stands right below its parent, so that the depth
/// of a stack takes no room: only its forks do.
std::vector<std::string> branch_lines(const std::vector<const Labels*>& rows) {
  struct Family {
    std::size_t children = 0;
    std::size_t drawn = 0;
    std::string indent;
  };
  std::unordered_map<std::size_t, Family> families;
  for (const Labels* row : rows) ++families[number_in(*row, query::kParentLabel)].children;
  std::vector<std::string> lines;
  for (const Labels* row : rows) {
    Family& family = families[number_in(*row, query::kParentLabel)];
    const bool last = ++family.drawn == family.children;
    const bool fork = family.children > 1;
    lines.push_back(family.indent + (!fork ? "" : last ? "`- " : "|- "));
    families[number_in(*row, query::kNodeLabel)].indent = family.indent + (!fork ? "" : last ? "   " : "|  ");
  }
  return lines;
}

std::string tree_cell(std::string branches, const Labels& row, std::size_t room) {
  if (const std::size_t most = room / 6 * 3; branches.size() > most) {
    branches = fmt::format("{:<3}{}", branches.size() / 3, branches.substr(branches.size() - most + 3));
  }
  const std::size_t recursion = number_in(row, query::kRecursionLabel);
  const std::string depth = recursion == 0 ? "" : fmt::format(" ({} deep)", recursion + 1);
  const std::size_t used = std::min(branches.size() + depth.size(), room - kNarrowestTree / 2);
  return branches +
         text::shorten(text::printable(query::label_text(row[query::kFunctionLabel])), room - used) + depth;
}

std::string tree_table(const query::Profile& profile, std::size_t index, const char* title,
                       std::size_t width) {
  const query::EventOverview& event = profile.overview.events[index];
  const std::vector<std::size_t>& ranking = profile.rankings[index].rows;
  std::vector<const Labels*> rows;
  std::size_t modules = std::string_view("Module").size();
  for (const std::size_t ranked : ranking) {
    rows.push_back(&profile.rows[ranked].labels);
    modules =
        std::max(modules, text::printable(query::label_text(rows.back()->at(query::kModuleLabel))).size());
  }
  const bool rates = width >= kWidthForRates;
  const std::size_t used = kShareColumns + (rates ? kRateColumn : 0) + std::min(modules, width / 5) + 4;
  const std::size_t room = width - std::min(width, used);

  using Kind = Table::Kind;
  std::vector<Table::Column> columns{{"Total"}, {"Self"}, {"Module", Kind::name}, {title, Kind::word}};
  if (rates) columns.insert(columns.begin(), {"Per second"});
  Table table(columns);
  const std::vector<std::string> names = tree_cells(rows, room);
  for (std::size_t line = 0; line < rows.size(); ++line) {
    const query::Figures& figures = profile.rows[ranking[line]].figures[index];
    const auto share = [&](const Amount& amount) {
      return !query::has_events(amount) ? "-" : format_share(amount, event.amount);
    };
    std::vector<std::string> cells{share(figures.inclusive), share(figures.amount),
                                   query::label_text(rows[line]->at(query::kModuleLabel)), names[line]};
    const double rate = query::per_second(figures.inclusive, figures.active_seconds);
    if (rates) cells.insert(cells.begin(), format_amount(rate, event.unit));
    table.add_row(cells);
  }
  const bool folded = query::has_events(event.idle_threads);
  if (folded) {
    // A tree has no column of hits, and a narrow one has none of rates.
    const std::string rate =
        format_amount(query::per_second(event.idle_threads, event.active_seconds), event.unit);
    std::vector<std::string> cells(columns.size());
    cells.back() = fmt::format("{} {}", query::kIdleThreadsName, counted(event.idle_threads.samples, "hit"));
    if (rates) {
      cells.front() = rate;
    } else {
      cells.back() += ", " + rate + "/s";
    }
    table.add_row(cells);
  }
  return rows.empty() && !folded ? "" : "\n" + table.render(width);
}

}  // namespace

const char* tree_title(query::CallView view) {
  if (view == query::CallView::tree) return "Function, then what it calls";
  return view == query::CallView::callers ? "Function, then its callers" : "Function, then its callees";
}

std::vector<std::string> tree_cells(const std::vector<const Labels*>& rows, std::size_t room) {
  std::vector<std::string> cells = branch_lines(rows);
  for (std::size_t row = 0; row < rows.size(); ++row)
    cells[row] = tree_cell(cells[row], *rows[row], std::max(room, kNarrowestTree));
  return cells;
}

std::string text_tree(const query::Profile& profile, const OutputStyle& style) {
  const std::size_t width = style.width;
  std::string out = report_head(profile.overview, width);
  for (std::size_t event = 0; event < profile.overview.events.size(); ++event) {
    out += (event == 0 ? "" : "\n") +
           event_head(profile.overview.events[event], query::Population::samples, width) +
           tree_table(profile, event, tree_title(*style.tree), width);
    if (const std::size_t left_out = profile.rankings[event].rows_left_out; left_out > 0) {
      out += fmt::format("  and {}; --limit 0 lists all\n", counted(left_out, "smaller row"));
    }
    if (query::has_events(profile.overview.events[event].idle_threads)) out += idle_threads_line(width);
  }
  return out + sampling_section(profile.overview, width);
}

}  // namespace pmc::present
