// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/gate.h"

#include <algorithm>
#include <cmath>

#include "query/waits.h"

namespace pmc::query {
namespace {

constexpr double kOneSided95 = 1.6448536269514722;

/// A few runs say little of their own spread, so a rise also counts if it shows in each of them.
bool rose(const Change& change, double percent) {
  return change.rose_above(percent) ||
         (change.beyond_sampling && change.lowest_run > change.base_highest_run * (1 + percent / 100));
}

/// Among many rows, some pass any threshold by chance.
bool clears_threshold(const Change& row, double factor) {
  return row.value - factor * row.base_value > kOneSided95 * std::hypot(row.error, factor * row.base_error);
}

/// The part of the base's whole that a row must add. Small rows vary widely for reasons of their own,
/// such as the state of a cache.
double least_part(double percent) {
  return std::clamp(percent / 5, 1.0, 5.0) / 100;
}

std::vector<Rise> regressions_of(const Comparison& comparison, const EventComparison& event, double percent) {
  const double factor = 1 + percent / 100;
  const Change& whole = event.whole;
  // A command that became that much cheaper may well do its work in other functions.
  if (comparison.per == Per::run && whole.beyond_sampling && whole.value * factor < whole.base_value)
    return {};

  // What was [unsampled] in the base may be in any row now. The reverse only counts in the whole.
  const double uncovered = std::max(0.0, whole.base_unsampled - whole.unsampled);
  const auto regressed = [&](const Change& row) {
    const double added = (row.value - row.unsampled) - (row.base_value - row.base_unsampled) - uncovered;
    return rose(row, percent) && clears_threshold(row, factor) &&
           added >= least_part(percent) * whole.base_value;
  };
  std::vector<Rise> found;
  for (const RowChange& row : event.rows) {
    if (comparison.by_totals && regressed(row.inclusive)) {
      found.push_back({&event, &row, &row.inclusive});
    } else if (regressed(row)) {
      found.push_back({&event, &row, &row});
    }
  }
  std::ranges::stable_sort(found, std::greater(), [](const Rise& rise) { return rise.change->effect(); });
  if (rose(whole, percent)) found.push_back({&event, nullptr, &whole});
  return found;
}

}  // namespace

void leave_out_waits(Comparison& comparison, const Filter& filter) {
  if (comparison.per == Per::run || !filter.events.empty() || comparison.events.size() == 1) return;
  std::erase_if(comparison.events, [](const EventComparison& event) { return holds_waits(event.name); });
}

std::vector<Rise> regressions(const Comparison& comparison, double percent) {
  std::vector<Rise> found;
  for (const EventComparison& event : comparison.events)
    std::ranges::copy(regressions_of(comparison, event, percent), std::back_inserter(found));
  return found;
}

std::optional<Rise> unconfirmed_rise(const Comparison& comparison, double percent) {
  constexpr double kLeastPartOfWhole = 0.25;
  const double factor = std::max(2.0, 1 + percent / 100);
  for (const EventComparison& event : comparison.events) {
    const auto is_large = [&](const Change& change) {
      return change.beyond_sampling && !change.significant && change.value > factor * change.base_value &&
             change.effect() > kLeastPartOfWhole * event.whole.base_value;
    };
    if (const auto row = std::ranges::find_if(event.rows, is_large); row != event.rows.end())
      return Rise{&event, &*row, &*row};
    if (is_large(event.whole)) return Rise{&event, nullptr, &event.whole};
  }
  const auto is_blind = [&](const EventComparison& event) {
    const Change& whole = event.whole;
    return !whole.significant && factor * whole.base_value - whole.value <=
                                     kOneSided95 * std::hypot(whole.error, factor * whole.base_error);
  };
  if (!std::ranges::all_of(comparison.events, is_blind)) return std::nullopt;
  return Rise{&comparison.events.front(), nullptr, &comparison.events.front().whole};
}

}  // namespace pmc::query
