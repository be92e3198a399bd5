// SPDX-License-Identifier: GPL-2.0-or-later
// A comparison for people.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/escape.h"
#include "base/text/shorten.h"
#include "present/explain_words.h"
#include "present/format.h"
#include "present/text/numbers.h"
#include "present/text/text_parts.h"
#include "query/statistics.h"
#include "query/waits.h"

namespace pmc::present {
namespace {

/// From this width on, a row has the change of both its own figure and its total.
constexpr std::size_t kWidthForBoth = 100;
constexpr std::size_t kNameInSentence = 60;

const char* mark_of(const query::Change& change) {
  return change.significant ? "*" : change.undecided() ? "?" : "";
}

std::string name_in_sentence(const query::Comparison& comparison, const query::RowChange& row) {
  const query::Label& label = comparison.tree ? row.labels[query::kFunctionLabel] : row.labels.back();
  return text::shorten(text::printable(query::label_text(label)), kNameInSentence);
}

/// What these columns leave for one more, if their names are cut as short as a table cuts them.
std::size_t room_beside(const std::vector<Table::Column>& columns,
                        const std::vector<std::vector<std::string>>& rows, std::size_t width) {
  constexpr std::size_t kGutterWidth = 2;
  constexpr std::size_t kCutName = 12;
  std::size_t used = kGutterWidth;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    std::size_t widest = columns[column].title.size();
    for (const std::vector<std::string>& cells : rows) widest = std::max(widest, cells[column].size());
    used += kGutterWidth + std::min(widest, kCutName);
  }
  return width - std::min(width, used);
}

/// What the side's idle threads waited, in the terms of the comparison's values.
double idle_threads_of(const query::Overview& side, const std::string& name, query::Per per) {
  const query::EventOverview& event = *std::ranges::find(side.events, name, &query::EventOverview::name);
  const double rate = query::per_second(event.idle_threads, event.active_seconds);
  return per == query::Per::run ? rate * side.sampled_seconds / static_cast<double>(side.runs.size()) : rate;
}

std::string changes_table(const query::Comparison& comparison, const query::EventComparison& event,
                          const OutputStyle& style) {
  const std::span<const query::RowChange> shown = style.shown_rows(comparison, event);
  const bool of_code = (query::fields_of(event.keys) & (query::kModuleField | query::kCodeField)) != 0;
  const bool both = comparison.inclusive && of_code && style.width >= kWidthForBoth;
  std::vector<Table::Column> columns{{"Base"}, {"New"}, {"Effect"}, {"Change"}, {""}};
  if (both) columns.insert(columns.end(), {{comparison.by_totals ? "Self" : "Total"}, {""}});
  std::vector<std::vector<std::string>> rows;
  std::vector<const std::vector<query::Label>*> labels;
  for (const query::RowChange& row : shown) {
    const query::Change& change = comparison.ranked(row);
    const query::Change& other = comparison.by_totals ? row : row.inclusive;
    rows.push_back({format_amount(change.base_value, event.unit), format_amount(change.value, event.unit),
                    (change.effect() > 0 ? "+" : "") + format_amount(change.effect(), event.unit),
                    change_text(change), mark_of(change)});
    if (both) rows.back().insert(rows.back().end(), {change_text(other), mark_of(other)});
    const std::span names =
        comparison.tree ? std::span(row.labels).subspan(query::kModuleLabel, 1) : std::span(row.labels);
    std::ranges::transform(names, std::back_inserter(rows.back()), query::label_text);
    labels.push_back(&row.labels);
  }
  if (comparison.tree) {
    columns.push_back({"Module", Table::Kind::name});
    const std::vector<std::string> branches = tree_cells(labels, room_beside(columns, rows, style.width));
    columns.push_back({"Function", Table::Kind::word});
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row].push_back(branches[row]);
  } else {
    std::ranges::move(key_columns(event.keys), std::back_inserter(columns));
  }
  const double idle_before = idle_threads_of(comparison.base, event.name, comparison.per);
  const double idle = idle_threads_of(comparison.now, event.name, comparison.per);
  const bool folded = idle_before + idle > 0;
  if (folded) {
    rows.push_back({format_amount(idle_before, event.unit), format_amount(idle, event.unit)});
    rows.back().resize(columns.size());
    rows.back().back() = query::kIdleThreadsName;
  }
  Table table(columns);
  for (const std::vector<std::string>& cells : rows) table.add_row(cells);
  std::string out = rows.empty() ? "" : "\n" + table.render(style.width);
  if (const auto rest = std::span(event.rows).subspan(shown.size()); rest.size() + event.small_rows > 0) {
    const auto marked =
        std::ranges::count_if(rest, [&](const auto& row) { return comparison.ranked(row).significant; });
    out += fmt::format("  and {}, {} significant; --limit 0 lists all\n",
                       counted(rest.size() + event.small_rows, "more row"), marked);
  }
  return folded ? out + idle_threads_line(style.width) : out;
}

/// A caller whose total changed by the largest factor is nearer to the cause than the callers above it.
std::string changed_callers(const query::Comparison& comparison, const query::EventComparison& event,
                            std::size_t width) {
  constexpr std::size_t kMostNamed = 3;
  if (!comparison.inclusive || comparison.by_totals) return "";
  std::vector<const query::RowChange*> callers;
  double largest = 0;
  for (const query::RowChange& row : event.rows) {
    if (!row.inclusive.significant || std::abs(row.inclusive.effect()) <= 2 * std::abs(row.effect()))
      continue;
    callers.push_back(&row);
    largest = std::max(largest, std::abs(row.inclusive.effect()));
  }
  std::erase_if(callers, [&](const auto* row) { return std::abs(row->inclusive.effect()) < largest / 4; });
  std::ranges::stable_sort(callers, std::greater(), [](const query::RowChange* row) {
    return std::abs(row->inclusive.effect()) / (row->inclusive.value + row->inclusive.base_value);
  });
  std::vector<std::string> names;
  for (const query::RowChange* row : std::span(callers).first(std::min(callers.size(), kMostNamed)))
    names.push_back(fmt::format("{} ({})", name_in_sentence(comparison, *row), change_text(row->inclusive)));
  if (names.empty()) return "";
  return paragraph("  ",
                   fmt::format("With what they call, these changed most: {}. --sort total lists all.",
                               fmt::join(names, ", ")),
                   width);
}

/// Every comparison has small rows of which nothing can be told, so only those that matter get a sentence.
std::string undecided_words(const query::Comparison& comparison, const query::EventComparison& event,
                            std::size_t width) {
  constexpr double kLeastPartOfWhole = 0.05;
  const query::RowChange* row = query::largest_undecided(comparison, event);
  const bool of_row = row != nullptr && std::abs(comparison.ranked(*row).effect()) >=
                                            kLeastPartOfWhole * event.whole.base_value;
  if (!of_row && !event.whole.undecided()) return "";
  return paragraph("  ",
                   fmt::format("The test cannot tell whether {} changed: {}.",
                               of_row ? name_in_sentence(comparison, *row) : "the whole",
                               remedy_for_undecided(comparison, event)),
                   width);
}

std::string metric_changes(const query::Comparison& comparison, const OutputStyle& style) {
  if (comparison.metrics.changes.empty()) return "";
  std::vector<Table::Column> columns{{"Base"}, {"New"}, {"Change"}, {""}, {"Metric", Table::Kind::word}};
  const auto cells_of = [](const query::MetricChange& change) -> std::vector<std::string> {
    return {format_metric(change.base), format_metric(change.now),
            change_text(change.base.value, change.now.value), change.significant ? "*" : "", change.now.name};
  };
  Table overall(columns);
  for (const query::MetricChange& change : comparison.metrics.changes) overall.add_row(cells_of(change));
  std::string out = "\nDerived metrics, over all rows\n" + overall.render(style.width);

  std::ranges::move(key_columns(comparison.keys), std::back_inserter(columns));
  Table table(columns);
  std::size_t marked = 0;
  for (const auto& [labels, changes] : comparison.row_metrics) {
    for (const query::MetricChange& change : changes) {
      if (!change.significant) continue;
      std::vector<std::string> cells = cells_of(change);
      std::ranges::transform(labels, std::back_inserter(cells), query::label_text);
      if (++marked; style.shown(marked) == marked) table.add_row(cells);
    }
  }
  if (marked > 0) out += "\nThe metrics that changed in a row\n" + table.render(style.width);
  if (style.shown(marked) < marked)
    out += fmt::format("  and {} more; --limit 0 lists all\n", marked - style.shown(marked));
  return out;
}

std::string cause_sentence(const query::Cause& cause) {
  const auto factor_text = [](const query::Factor& factor) {
    const auto& [value, low, high] = factor.change;
    return fmt::format("{:+.0f}% +/-{:.0f}", 100 * value,
                       std::ceil(100 * std::max(high - value, value - low)));
  };
  std::string words =
      text::shorten(text::printable(query::label_text(cause.labels.back())), kNameInSentence) + " " +
      cause_words(cause);
  if (cause.instructions && cause.cpi) {
    words += fmt::format(": instructions {}, cycles for each {}", factor_text(*cause.instructions),
                         factor_text(*cause.cpi));
  }
  if (cause.verdict_changed()) {
    return fmt::format("{}. Its verdict changed: it was {}, and is now {}.", words,
                       verdict_words(cause.base_bound), verdict_words(cause.bound));
  }
  if (cause.bound == query::Bound::unknown) return words + ".";
  return fmt::format("{}. It is {}{}.", words, cause.base_bound == cause.bound ? "still " : "",
                     verdict_words(cause.bound));
}

std::string causes_section(const query::Comparison& comparison, const OutputStyle& style) {
  if (comparison.causes.empty()) return "";
  std::string out = "\nWhy rows changed\n";
  const std::size_t shown = style.shown(comparison.causes.size());
  for (const query::Cause& cause : std::span(comparison.causes).first(shown))
    out += paragraph("  - ", cause_sentence(cause), style.width);
  if (shown < comparison.causes.size())
    out += fmt::format("  and {} more; --limit 0 lists all\n", comparison.causes.size() - shown);
  return out;
}

std::string side_words(const query::Overview& side, query::Per per) {
  if (per == query::Per::run) return describe_range(side) + " in " + counted(side.runs.size(), "run");
  return fmt::format("{}{}", describe_range(side),
                     side.gaps.empty() ? "" : ", " + counted(side.gaps.size(), "gap"));
}

std::string legend_of(const query::Comparison& comparison, const OutputStyle& style) {
  std::string out = paragraph("* ",
                              fmt::format("Significant: beyond both sampling error and the variation between "
                                          "{}, allowing for the number of rows.",
                                          comparison.per == query::Per::run ? "runs" : "windows"),
                              style.width);
  const auto has_undecided = [&](const query::EventComparison& event) {
    return event.whole.undecided() ||
           std::ranges::any_of(style.shown_rows(comparison, event),
                               [&](const auto& row) { return comparison.ranked(row).undecided(); });
  };
  if (std::ranges::none_of(comparison.events, has_undecided)) return out;
  return out + paragraph("? ",
                         fmt::format(
                             "Cannot tell: not significant, and yet it may have changed by {:.0f}% or more.",
                             100 * (query::kNegligibleFactor - 1)),
                         style.width);
}

}  // namespace

std::string change_text(double before, double after) {
  if (before <= 0) return after > 0 ? "new" : "0";
  if (after == 0) return "gone";
  return after >= 10 * before ? fmt::format("x{:.1f}", after / before)
                              : fmt::format("{:+.1f}%", (after / before - 1) * 100);
}

std::string remedy_for_undecided(const query::Comparison& comparison, const query::EventComparison& event) {
  const std::size_t times = event.times_to_decide;
  if (times == 0) return "take far more samples, with a higher --frequency or over a longer time";
  if (comparison.per == query::Per::run) {
    return fmt::format("record both sides with --repeat {}",
                       times * std::max(comparison.base.runs.size(), comparison.now.runs.size()));
  }
  constexpr std::uint64_t kFewWindows = 10;
  return fmt::format("sample both sides {} times as long{}", times,
                     std::min(comparison.base.windows, comparison.now.windows) < kFewWindows
                         ? ", or with a shorter --window"
                         : "");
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
                     fmt::format("{}, per {}: from {} to {}, {}{}{}", event.name,
                                 query::per_name(comparison.per), format_amount(whole.base_value, event.unit),
                                 format_amount(whole.value, event.unit), change_text(whole),
                                 *mark_of(whole) != 0 ? " " : "", mark_of(whole)),
                     width);
    if (comparison.by_totals)
      out += paragraph("  ",
                       comparison.tree
                           ? std::string(tree_title(*comparison.tree)) + ", with the total of each path"
                           : "Each row includes what it calls",
                       width);
    out += changes_table(comparison, event, style) + changed_callers(comparison, event, width) +
           undecided_words(comparison, event, width);
  }
  return out + metric_changes(comparison, style) + causes_section(comparison, style) + "\n" +
         legend_of(comparison, style);
}

}  // namespace pmc::present
