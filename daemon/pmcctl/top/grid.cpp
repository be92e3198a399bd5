// SPDX-License-Identifier: GPL-2.0-or-later
#include "pmcctl/top/grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/model/slots.h"
#include "base/text/escape.h"
#include "events/metrics.h"
#include "present/text/numbers.h"
#include "query/waits.h"

namespace pmc::top {
namespace {

using Amounts = std::vector<Amount>;

/// For rows that are not functions.
std::string name_by(const Snapshot& snapshot, const Snapshot::Entry& entry, By by) {
  if (by == By::module) return snapshot.modules[snapshot.functions[entry.function].module].name;
  const Owner& owner = snapshot.owners[entry.owner];
  if (by == By::wait)
    return fmt::format("{:<9} {}", kWaitNames.at(static_cast<std::size_t>(entry.wait)), owner.process);
  return by == By::process ? owner.process : owner.container;
}

bool lies_within(const Snapshot& snapshot, const Snapshot::Entry& entry,
                 const std::optional<Within>& within) {
  return !within || name_by(snapshot, entry, within->by) == within->key;
}

Metrics metrics_of(const query::Overview& overview, const Amounts& amounts) {
  std::vector<events::Rate> rates;
  for (std::size_t index = 0; index < amounts.size(); ++index) {
    const query::EventOverview& event = overview.events[index];
    rates.push_back(event.active_seconds > 0
                        ? events::sampled_rate(event.name, amounts[index], event.active_seconds)
                        : events::Rate{event.name, 0, 0});
    rates.back().unclocked = event.unclocked;
  }
  return events::derive_metrics(rates);
}

/// The events, and then every metric that they can give, whether or not it has enough samples yet. Top-down's
/// level 1 comes after the first event, where a narrow screen shows it.
std::vector<std::string> titles_of(const query::Overview& overview) {
  std::vector<std::string> titles;
  for (const query::EventOverview& event : overview.events) {
    if (!event.auxiliary) titles.push_back(event.name);
  }
  std::ptrdiff_t leading = 1;
  for (const auto& metric : metrics_of(overview, Amounts(overview.events.size())).omitted) {
    const bool of_slots = std::ranges::any_of(
        kSlotPartNames, [&](const SlotPartName& part) { return metric.name.starts_with(part.name); });
    titles.insert(of_slots ? titles.begin() + leading++ : titles.end(), metric.name);
  }
  return titles;
}

Cell event_cell(const query::EventOverview& event, const Amount& amount, bool rates) {
  if (event.active_seconds <= 0) return {};
  const double rate = query::per_second(amount, event.active_seconds);
  if (rates) return {present::format_amount(rate, event.unit) + "/s", rate};
  return {present::format_share(amount, event.amount), rate};
}

std::vector<Cell> cells_of(const query::Overview& overview, const std::vector<std::string>& titles,
                           const Amounts& amounts, bool rates) {
  std::vector<Cell> cells(titles.size());
  std::size_t filled = 0;
  const auto fill = [&](const std::string& name, Cell cell) {
    const auto title = std::ranges::find(titles, name);
    if (title == titles.end()) return;
    cells[title - titles.begin()] = std::move(cell);
    ++filled;
  };
  for (std::size_t event = 0; event < amounts.size(); ++event)
    fill(overview.events[event].name, event_cell(overview.events[event], amounts[event], rates));
  if (filled == titles.size()) return cells;
  for (const MetricValue& metric : metrics_of(overview, amounts).values)
    fill(metric.name, {format_metric(metric), metric.value});
  return cells;
}

std::optional<GridRow> idle_threads_row(const query::Overview& overview,
                                        const std::vector<std::string>& titles) {
  const auto event =
      std::ranges::find_if(overview.events, query::has_events, &query::EventOverview::idle_threads);
  if (event == overview.events.end()) return std::nullopt;
  // No process can have that key.
  GridRow row{.key = std::string(1, '\0'),
              .name = query::kIdleThreadsName,
              .cells = std::vector(titles.size(), Cell{""})};
  row.cells[std::ranges::find(titles, event->name) - titles.begin()] =
      event_cell(*event, event->idle_threads, true);
  return row;
}

}  // namespace

Grid make_grid(const Snapshot& snapshot, By by, const std::optional<Within>& within, bool rates) {
  struct Sum {
    const Function* function = nullptr;
    Amounts amounts;
    Wait wait = Wait::none;
  };
  std::vector<std::string> function_keys;
  if (by == By::function) {
    for (const Function& function : snapshot.functions) function_keys.push_back(snapshot.key_of(function));
  }
  const query::Overview& overview = snapshot.overview;
  Amounts all(overview.events.size());
  std::map<std::string, Sum> sums;
  for (const Snapshot::Entry& entry : snapshot.entries) {
    if (!lies_within(snapshot, entry, within)) continue;
    Sum& sum = by == By::function ? sums[function_keys[entry.function]] : sums[name_by(snapshot, entry, by)];
    sum.wait = entry.wait;
    sum.function = &snapshot.functions[entry.function];
    sum.amounts.resize(all.size());
    sum.amounts[entry.event] += entry.amount;
    all[entry.event] += entry.amount;
  }

  Grid grid{titles_of(overview)};
  grid.all = {.name = "all", .cells = cells_of(overview, grid.titles, all, true)};
  for (const auto& [key, sum] : sums) {
    GridRow& row = grid.rows.emplace_back(GridRow{key});
    row.name = key.empty() ? "[none]" : text::printable(by == By::function ? sum.function->name : key);
    if (by == By::function && !(within && within->by == By::module)) {
      row.module = text::printable(snapshot.modules[sum.function->module].name);
    }
    row.cells = cells_of(overview, grid.titles, sum.amounts, rates);
    row.stall = by == By::wait && is_stall(sum.wait);
  }
  if (!within) grid.idle_threads = idle_threads_row(overview, grid.titles);
  return grid;
}

query::FunctionSamples samples_of_function(const Snapshot& snapshot, const std::string& key,
                                           const std::optional<Within>& within) {
  query::FunctionSamples samples;
  std::vector<std::size_t> columns;  // By event.
  for (const query::EventOverview& event : snapshot.overview.events) {
    columns.push_back(samples.events.size());
    if (event.auxiliary) continue;
    samples.events.push_back(
        {event.name, event.unit, event.precise(), {}, event.unfiltered, event.active_seconds});
  }
  std::vector<bool> wanted;
  for (const Function& function : snapshot.functions) {
    wanted.push_back(snapshot.key_of(function) == key);
    if (!wanted.back()) continue;
    samples.function = function;
    samples.module = snapshot.modules[function.module];
  }
  for (const Snapshot::Entry& entry : snapshot.entries) {
    if (!wanted[entry.function] || !lies_within(snapshot, entry, within) ||
        snapshot.overview.events[entry.event].auxiliary)
      continue;
    samples.events[columns[entry.event]].amount += entry.amount;
    if (!entry.offset) continue;
    Amounts& amounts = samples.by_offset[*entry.offset];
    amounts.resize(samples.events.size());
    amounts[columns[entry.event]] += entry.amount;
  }
  return samples;
}

}  // namespace pmc::top
