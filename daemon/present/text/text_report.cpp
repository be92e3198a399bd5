// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/text/text_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/model/wait.h"
#include "base/text/calendar.h"
#include "present/text/numbers.h"
#include "present/text/text_parts.h"
#include "query/waits.h"

namespace pmc::present {
namespace {

using Cells = std::vector<std::string>;

/// What is kept free for names when columns of figures are dealt out to tables.
constexpr std::size_t kRoomForNames = 30;

constexpr std::size_t kWidthForLongBars = 110;

constexpr std::uint64_t kSamplesForTwoDecimals = 50'000;

template <typename Item>
void append_all(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

bool shows_process(const query::Profile& profile) {
  return query::has_key(profile.keys, "pid") && !query::has_key(profile.keys, "process");
}

/// The indices of the keys, in the order of their columns. Beside lines the functions come last, where
/// long names can hang, and the module gives up its room: it stands in for any line that is unknown.
std::vector<std::size_t> shown_keys(const query::Keys& keys) {
  std::vector<std::size_t> indices(keys.size());
  std::iota(indices.begin(), indices.end(), 0);
  // A branch is shown as its two ends, and they take all the room.
  if (query::has_key(keys, "branch") && query::has_key(keys, "from") && query::has_key(keys, "to")) {
    std::erase_if(
        indices, [&](std::size_t key) { return keys[key]->name == "branch" || keys[key]->name == "module"; });
  }
  if (!query::has_key(keys, "line")) return indices;
  std::erase_if(indices, [&](std::size_t key) { return keys[key]->name == "module"; });
  for (const std::string_view name : {"inlined", "function"}) {
    const auto found = std::ranges::find(indices, name, [&](std::size_t key) { return keys[key]->name; });
    if (found != indices.end()) std::rotate(found, found + 1, indices.end());
  }
  return indices;
}

std::vector<Table::Column> name_columns(const query::Profile& profile) {
  query::Keys keys;
  for (const std::size_t key : shown_keys(profile.keys)) keys.push_back(profile.keys[key]);
  std::vector<Table::Column> columns = key_columns(keys);
  if (shows_process(profile)) columns.push_back({"Process", Table::Kind::name});
  return columns;
}

/// As much of a step's time as tells it from the others.
std::string step_text(const query::Profile& profile, WallTime step) {
  const query::Overview& overview = profile.overview;
  if (profile.step % kDay == 0) return text::format_local(step, "%F");
  std::string text = text::format_local(step, profile.step % kMinute == 0 ? "%R" : "%T");
  if (profile.step % kSecond != 0) text += fmt::format(".{:03}", std::abs(step % kSecond) / kMillisecond);
  if (text::format_local(overview.from, "%F") != text::format_local(overview.to, "%F")) {
    text.insert(0, text::format_local(step, "%F "));
  }
  const bool one_zone = text::zone_offset(overview.from) == text::zone_offset(overview.to);
  return one_zone ? text : text + text::format_local(step, " %Z");
}

void add_name_cells(const query::Profile& profile, const std::vector<std::size_t>& keys,
                    const query::Row& row, Cells& cells) {
  for (const std::size_t key : keys) {
    cells.push_back(profile.keys[key]->name == "time" ? step_text(profile, row.step)
                                                      : query::label_text(row.labels[key]));
  }
  if (shows_process(profile)) cells.push_back(row.process);
}

Cells name_cells(const query::Profile& profile, const query::Row& row) {
  Cells cells;
  add_name_cells(profile, shown_keys(profile.keys), row, cells);
  return cells;
}

std::string rate_text(const query::Figures& figures, Unit unit) {
  if (figures.active_seconds <= 0) return "-";
  return format_amount(query::per_second(figures.amount, figures.active_seconds), unit);
}

/// Half of the interval's width would hide that it leans away from 0 and 100%, so this is its longer side.
double margin_of(const query::Share& share) {
  return std::max(share.high - share.value, share.value - share.low);
}

std::string metric_margin(const MetricValue& metric) {
  const double margin = margin_of({metric.value, metric.low, metric.high});
  return metric.percentage ? fmt::format("{:.1f}", 100 * margin) : fmt::format("{:.2f}", margin);
}

/// A second decimal only where there are samples enough for it to mean something.
int decimals_for(const query::EventOverview& event) {
  return event.amount.samples >= kSamplesForTwoDecimals ? 2 : 1;
}

Table operation_table(const query::Profile& profile, std::size_t index) {
  const query::EventOverview& event = profile.overview.events[index];
  const bool branches = profile.overview.population == query::Population::branches;
  std::vector<Table::Column> columns{{"Loads"}, {"Latency"}, {"Cycles"}, {"Missed"}};
  if (branches) columns = {{"Records"}, {"Share"}, {"+/-"}, {"Mispredicted"}};
  append_all(columns, name_columns(profile));
  Table table(columns);
  for (const std::size_t ranked : profile.rankings[index].rows) {
    const query::Row& row = profile.rows[ranked];
    const query::Outcomes& outcomes = row.outcomes[index];
    Cells cells{with_commas(row.figures[index].amount.samples)};
    if (branches) {
      const query::Share share = query::share_of(row.figures[index].amount, event.amount);
      append_all(cells, {format_percent(share.value), fmt::format("{:.1f}", 100 * margin_of(share))});
    } else {
      const std::optional<double> mean = outcomes.mean_latency();
      append_all(cells, {format_percent(outcomes.latency_share(event.outcomes)),
                         mean ? fmt::format("{:.1f}", *mean) : "-"});
    }
    const std::optional<double> missed = outcomes.miss_share();
    cells.push_back(missed ? format_percent(*missed) : "-");
    append_all(cells, name_cells(profile, row));
    table.add_row(cells);
  }
  return table;
}

/// For each of an event's rows in a timeline, a bar as long as its rate. Whatever is not 0 shows.
Cells timeline_bars(const query::Profile& profile, std::size_t index, std::size_t width) {
  const double longest = (width >= kWidthForLongBars ? 32 : 16) / (profile.keys.size() > 1 ? 2.0 : 1.0);
  std::vector<double> rates;
  for (const std::size_t ranked : profile.rankings[index].rows) {
    const query::Figures& figures = profile.rows[ranked].figures[index];
    rates.push_back(query::per_second(figures.amount, figures.active_seconds));
  }
  if (rates.empty()) return {};
  const double highest = std::ranges::max(rates);
  Cells bars;
  for (const double rate : rates) {
    const auto length = static_cast<std::size_t>(rate > 0 ? std::lround(longest * rate / highest) : 0);
    bars.push_back(length == 0 && rate > 0 ? "." : std::string(length, '#'));
  }
  return bars;
}

bool are_equal(const query::Figures& a, const query::Figures& b) {
  const auto tied = [](const Amount& amount) {
    return std::tie(amount.samples, amount.total, amount.squares);
  };
  return tied(a.amount) == tied(b.amount) && tied(a.inclusive) == tied(b.inclusive) &&
         a.active_seconds == b.active_seconds;
}

Cells figure_cells(const query::Figures& figures, const query::EventOverview& event, bool inclusive,
                   bool timed) {
  const query::Share share = query::share_of(figures.amount, event.amount);
  Cells cells{with_commas(figures.amount.samples), format_percent(share.value, decimals_for(event)),
              fmt::format("{:.{}f}", 100 * margin_of(share), decimals_for(event)),
              rate_text(figures, event.unit)};
  if (inclusive) cells.push_back(format_share(figures.inclusive, event.amount, decimals_for(event)));
  if (timed) cells.insert(cells.begin() + 1, with_commas(std::llround(figures.active_seconds * 1000)));
  return cells;
}

/// It has hits and a rate, and no share.
Cells idle_threads_cells(const query::EventOverview& event, const std::vector<Table::Column>& columns) {
  Cells cells(columns.size());
  const auto column_titled = [&](std::string_view title) -> std::string& {
    return cells[std::ranges::find(columns, title, &Table::Column::title) - columns.begin()];
  };
  column_titled("Hits") = with_commas(event.idle_threads.samples);
  column_titled("Per sec") = rate_text({event.idle_threads, event.active_seconds}, event.unit);
  cells.back() = query::kIdleThreadsName;
  return cells;
}

Table sample_table(const query::Profile& profile, std::size_t index, std::size_t width) {
  const query::EventOverview& event = profile.overview.events[index];
  // Where the time is the same in every row, long names need its room more.
  const unsigned fields = query::fields_of(profile.keys);
  const bool timed = fields == query::kModuleField || (fields & (query::kTimeField | query::kRunField)) != 0;
  std::vector<Table::Column> columns{{"Hits"}, {"Share"}, {"+/-"}, {"Per sec"}};
  if (profile.inclusive) {
    columns[1].title = "Self";
    columns.push_back({"Total"});
  }
  if (timed) columns.insert(columns.begin() + 1, {"ms counted"});
  const Cells bars = profile.step != 0 ? timeline_bars(profile, index, width) : Cells();
  if (!bars.empty()) columns.push_back({"", Table::Kind::word});
  append_all(columns, name_columns(profile));
  Table table(columns);
  auto bar = bars.begin();
  const std::vector<std::size_t> keys = shown_keys(profile.keys);
  // Most rows of a long table have a few samples, and the figures of the row before.
  const query::Figures* shown = nullptr;
  std::size_t figure_count = 0;
  Cells cells;
  for (const std::size_t ranked : profile.rankings[index].rows) {
    const query::Row& row = profile.rows[ranked];
    if (shown == nullptr || !are_equal(*shown, row.figures[index])) {
      shown = &row.figures[index];
      cells = figure_cells(*shown, event, profile.inclusive, timed);
      figure_count = cells.size();
    }
    cells.resize(figure_count);
    if (!bars.empty()) cells.push_back(*bar++);
    add_name_cells(profile, keys, row, cells);
    table.add_row(cells);
  }
  if (query::has_events(event.idle_threads)) table.add_row(idle_threads_cells(event, columns));
  return table;
}

void add_event_table(std::string& out, const query::Profile& profile, std::size_t index, std::size_t width) {
  const query::EventOverview& event = profile.overview.events[index];
  const query::Profile::Ranking& ranking = profile.rankings[index];
  const bool of_samples = profile.overview.population == query::Population::samples;
  const bool folded = of_samples && query::has_events(event.idle_threads);
  if (ranking.rows.empty() && !folded) return;
  out += '\n';
  (of_samples ? sample_table(profile, index, width) : operation_table(profile, index)).render_to(out, width);
  if (ranking.rows_left_out > 0) {
    const bool of_loads = profile.overview.population == query::Population::loads;
    out += fmt::format(
        "  and {} with {}; --limit 0 lists all\n", counted(ranking.rows_left_out, "more row"),
        of_loads ? counted(ranking.left_out.samples, "load") : format_share(ranking.left_out, event.amount));
  }
  if (folded) out += idle_threads_line(width);
}

std::string switched_off_lines(const query::Overview& overview, const query::EventOverview& event) {
  const auto line = [&](const char* what, bool seen, const Amount& amount, const char* otherwise) {
    if (!seen) return fmt::format("  With {} off: not seen; {}\n", what, otherwise);
    return fmt::format("  With {} off: {}, {} a second\n", what, format_share(amount, event.amount),
                       rate_text({amount, event.active_seconds}, event.unit));
  };
  return "\n" +
         line("interrupts", overview.sees_interrupts(), event.interrupts_off,
              "that needs the module and its NMIs") +
         line("preemption", overview.sees_preemption(), event.preemption_off,
              "that needs the module and CONFIG_PREEMPT_COUNT");
}

/// A column of figures, one for each row.
struct FigureColumn {
  std::string title;
  Cells cells;
};

/// Sets the columns beside the rows' names, in as many tables as the width takes.
std::string side_by_side(const query::Profile& profile, const std::vector<const query::Row*>& rows,
                         const std::vector<FigureColumn>& figures, std::size_t width) {
  const auto width_for = [](const FigureColumn& column) {
    std::size_t widest = width_of(column.title);
    for (const std::string& cell : column.cells) widest = std::max(widest, cell.size());
    return widest + 2;
  };
  std::string out;
  for (auto first = figures.begin(); first != figures.end();) {
    std::vector<Table::Column> columns = name_columns(profile);
    std::size_t used = columns.size() > 1 ? kRoomForNames * 4 / 3 : kRoomForNames * 2 / 3;
    auto end = first;
    for (; end != figures.end() && ((used += width_for(*end)) <= width || end == first); ++end) {
      columns.push_back({end->title});
    }
    Table table(columns);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      Cells cells = name_cells(profile, *rows[row]);
      for (auto column = first; column != end; ++column) cells.push_back(column->cells[row]);
      table.add_row(cells);
    }
    out += (out.empty() ? "" : "\n") + table.render(width);
    first = end;
  }
  return out;
}

std::string rows_noun(const query::Profile& profile) {
  return profile.keys.size() == 1 || query::has_key(profile.keys, profile.keys.back()->companion)
             ? std::string(profile.keys.back()->name)
             : "row";
}

std::vector<const query::Row*> rows_in_order(const query::Profile& profile) {
  std::vector<const query::Row*> rows;
  for (const query::Row& row : profile.rows) {
    if (!row.only_calls()) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, {}, &query::Row::step);
  return rows;
}

std::string events_by_row(const query::Profile& profile, std::size_t width) {
  const std::vector<query::EventOverview>& events = profile.overview.events;
  if (events.size() < 2 || profile.overview.population != query::Population::samples) return "";
  const std::vector<const query::Row*> rows = rows_in_order(profile);
  if (rows.empty()) return "";
  std::vector<FigureColumn> columns;
  for (std::size_t event = 0; event < events.size(); ++event) {
    if (profile.is_apart(event)) continue;
    FigureColumn& column = columns.emplace_back(FigureColumn{events[event].name});
    for (const query::Row* row : rows)
      column.cells.push_back(rate_text(row->figures[event], events[event].unit));
  }
  if (columns.size() < 2) return "";
  return fmt::format("\nEach {}'s events, per second\n", rows_noun(profile)) +
         side_by_side(profile, rows, columns, width);
}

std::string overall_metrics(const query::Profile& profile, std::size_t width) {
  const Metrics& metrics = profile.metrics;
  if (metrics.values.empty() && metrics.omitted.empty()) return "";
  Table table({{"Metric", Table::Kind::word}, {"Value"}, {"+/-"}, {"Meaning", Table::Kind::name}});
  for (const MetricValue& value : metrics.values) {
    table.add_row({value.name, format_metric(value), metric_margin(value), value.label});
  }
  std::string out =
      "\nDerived metrics, over all rows\n" + (metrics.values.empty() ? "" : table.render(width));
  for (const OmittedMetric& metric : metrics.omitted) {
    out += paragraph("  ", fmt::format("{} is left out: {}", metric.name, metric.reason), width);
  }
  return out;
}

std::string metrics_by_row(const query::Profile& profile, std::size_t width) {
  if (profile.metrics.values.empty()) return "";
  std::vector<const query::Row*> rows = rows_in_order(profile);
  const auto omitting =
      std::ranges::find_if(rows, [](const query::Row* row) { return !row->metrics.omitted.empty(); });
  std::string foot;
  if (omitting != rows.end()) {
    const OmittedMetric& metric = (*omitting)->metrics.omitted.front();
    foot = paragraph("  ",
                     fmt::format("Others are left out, such as {} of {}: {}. JSON gives each reason.",
                                 metric.name, name_cells(profile, **omitting).back(), metric.reason),
                     width);
  }
  std::erase_if(rows, [](const query::Row* row) { return row->metrics.values.empty(); });
  std::vector<FigureColumn> columns;
  for (const MetricValue& metric : profile.metrics.values) {
    FigureColumn& column = columns.emplace_back(FigureColumn{metric.name});
    for (const query::Row* row : rows) {
      const auto value = std::ranges::find(row->metrics.values, metric.name, &MetricValue::name);
      column.cells.push_back(
          value == row->metrics.values.end() ? "-" : format_metric(*value) + " +/-" + metric_margin(*value));
    }
  }
  return fmt::format("\nEach {}'s metrics\n", rows_noun(profile)) +
         (rows.empty() ? "" : side_by_side(profile, rows, columns, width)) + foot;
}

const char* legend(query::Population population) {
  if (population != query::Population::loads)
    return "+/- is the margin of error at 95% confidence; for a share, in points.";
  return "Latency is the row's share of all that was measured, and Cycles its mean for a load that was "
         "timed. "
         "Missed is the share that missed the level 1 cache.";
}

}  // namespace

std::string text_tables(const query::Profile& profile, const OutputStyle& style) {
  const query::Overview& overview = profile.overview;
  // No other event can have loads.
  const bool only_precise = overview.population == query::Population::loads &&
                            std::ranges::any_of(overview.events, &query::EventOverview::precise);
  std::string out;
  for (std::size_t event = 0; event < overview.events.size(); ++event) {
    if (only_precise && !overview.events[event].precise()) continue;
    out += (out.empty() ? "" : "\n") + event_head(overview.events[event], overview.population, style.width);
    add_event_table(out, profile.is_apart(event) ? *profile.waits : profile, event, style.width);
    if (query::has_key(profile.keys, "context") && overview.events[event].name != kOffCpuEvent)
      out += switched_off_lines(overview, overview.events[event]);
  }
  return std::move(out) + events_by_row(profile, style.width) + overall_metrics(profile, style.width) +
         metrics_by_row(profile, style.width);
}

std::string text_report(const query::Profile& profile, const OutputStyle& style) {
  return report_head(profile.overview, style.width) + text_tables(profile, style) +
         report_foot(profile.overview, style) +
         (profile.rows.empty() && (!profile.waits || profile.waits->rows.empty())
              ? ""
              : "\n" + paragraph("", legend(profile.overview.population), style.width));
}

}  // namespace pmc::present
