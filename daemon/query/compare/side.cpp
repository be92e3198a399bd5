// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/side.h"

#include <algorithm>

namespace pmc::query {
namespace {

/// The events that one sample stands for, or would have.
double usual_weight(const EventOverview& event) {
  const Amount& all = event.unfiltered;
  if (all.samples > 0)
    return static_cast<double>(all.total - event.unfiltered_unsampled) / static_cast<double>(all.samples);
  const EventKind& kind = event.kinds.back();
  if (kind.period != 0) return static_cast<double>(kind.period);
  return event.unit == Unit::nanoseconds && kind.frequency != 0
             ? static_cast<double>(kSecond) / kind.frequency
             : 1;
}

template <typename Item>
Item& grown_to(std::vector<Item>& items, std::size_t index) {
  if (index >= items.size()) items.resize(index + 1);
  return items[index];
}

}  // namespace

void Side::Cell::add(const Amount& more, std::size_t stretch, double length) {
  if (stretch != open_stretch) close_stretch();
  amount += more;
  if (more.samples == 0) unsampled += more.total;
  open_total += static_cast<double>(more.total);
  open_length = length;
  open_stretch = stretch;
}

void Side::Cell::close_stretch() {
  if (open_total == 0) return;
  series.total_squares += open_total * open_total;
  series.total_by_length += open_total * open_length;
  lowest = stretches++ == 0 ? open_total : std::min(lowest, open_total);
  highest = std::max(highest, open_total);
  open_total = 0;
}

Side::Cell& Side::Cells::at(std::size_t row) {
  std::uint32_t& place = grown_to(places_, row);
  if (place == 0) {
    cells_.emplace_back();
    place = cells_.size();
  }
  return cells_[place - 1];
}

Side::EventCells& Side::cells_of(std::size_t event) {
  return grown_to(events_, event);
}

void Side::begin(const ScannedWindow& window) {
  rows_.begin(*window.run);
  has_batches_ = window.active.size() > 1;
  if (per_ == Per::second || window.run != run_) {
    ++stretch_;
    for (EventCells& event : events_) event.length = 0;
  }
  run_ = window.run;
  for (std::size_t index = 0; index < window.active.size(); ++index) {
    EventCells& event = cells_of(index);
    if (has_batches_)
      event.batch_seconds[stretch_ % kBatches] += static_cast<double>(window.active[index]) / kSecond;
    if (window.active[index] <= 0 || event.length > 0) continue;
    event.length = per_ == Per::run ? 1 : static_cast<double>(window.active[index]) / kSecond;
    ++event.exposure.stretches;
    event.exposure.length += event.length;
    event.exposure.length_squares += event.length * event.length;
  }
}

void Side::hit(const Hit& hit) {
  EventCells& event = cells_of(hit.event);
  const auto add_to_batch = [&](std::size_t place) {
    if (has_batches_)
      grown_to(event.batch_totals, place)[stretch_ % kBatches] += static_cast<double>(hit.amount.total);
  };
  event.whole.add(hit.amount, stretch_, event.length);
  add_to_batch(0);
  const auto [calling, own] = rows_.rows_of(hit);
  for (const std::uint32_t row : own) {
    event.rows.at(row).add(hit.amount, stretch_, event.length);
    if (hit.is_at_entry()) event.rows.at(row).at_entry += hit.amount.total;
    add_to_batch(row + 1);
  }
  if (!inclusive_) return;
  for (const auto rows : {calling, own}) {
    for (const std::uint32_t row : rows) event.inclusive_rows.at(row).add(hit.amount, stretch_, event.length);
  }
}

Amount Side::amount(std::size_t event, std::optional<std::size_t> row) {
  const EventCells& cells = cells_of(event);
  return row ? cells.rows.value(*row).amount : cells.whole.amount;
}

Side::Batches Side::batches(std::size_t event, std::optional<std::size_t> row) {
  EventCells& cells = cells_of(event);
  const auto& totals = grown_to(cells.batch_totals, row ? *row + 1 : 0);
  Batches batches;
  for (std::size_t batch = 0; batch < kBatches; ++batch)
    batches[batch] = {totals[batch], cells.batch_seconds[batch]};
  return batches;
}

Observed Side::observed(const Overview& overview, std::size_t event, std::optional<std::size_t> row,
                        bool inclusive) {
  const EventCells& cells = cells_of(event);
  Cell cell = row ? (inclusive ? cells.inclusive_rows : cells.rows).value(*row) : cells.whole;
  cell.close_stretch();

  Observed side{cell.amount, cell.series, cells.exposure,
                per_second(cell.amount, overview.events[event].active_seconds)};
  // An event that took turns has counted for a part of each run, and stands for all of it.
  if (per_ == Per::run) side.value *= overview.sampled_seconds / static_cast<double>(overview.runs.size());
  if (cell.amount.total == 0) return side;

  // What is unsampled is taken to be as sure as if it had been sampled.
  const auto total = static_cast<double>(cell.amount.total);
  const auto unsampled = static_cast<double>(cell.unsampled);
  const double weight = std::max(1.0, usual_weight(overview.events[event]));
  side.amount.squares += unsampled * weight;
  side.evidence = static_cast<double>(cell.amount.samples) + unsampled / weight;
  side.unsampled = side.value * unsampled / total;
  if (per_ == Per::run) {
    const double scale = side.value * cells.exposure.length / total;
    side.lowest = cell.stretches < cells.exposure.stretches ? 0 : cell.lowest * scale;
    side.highest = cell.highest * scale;
  }
  return side;
}

}  // namespace pmc::query
