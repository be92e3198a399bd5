// SPDX-License-Identifier: GPL-2.0-or-later
// Which changes of a comparison are regressions.
#include <algorithm>
#include <cmath>

#include "query/compare/comparison.h"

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

}  // namespace

std::vector<const Change*> regressions(const EventComparison& event, Per per, double percent) {
  const double factor = 1 + percent / 100;
  const Change& whole = event.whole;
  // A command that became that much cheaper may well do its work in other functions.
  if (per == Per::run && whole.beyond_sampling && whole.value * factor < whole.base_value) return {};

  // What was [unsampled] in the base may be in any row now. The reverse only counts in the whole.
  const double uncovered = std::max(0.0, whole.base_unsampled - whole.unsampled);
  std::vector<const Change*> found;
  for (const Change& row : event.rows) {
    const double added = (row.value - row.unsampled) - (row.base_value - row.base_unsampled) - uncovered;
    if (rose(row, percent) && clears_threshold(row, factor) &&
        added >= least_part(percent) * whole.base_value)
      found.push_back(&row);
  }
  if (rose(whole, percent)) found.push_back(&whole);
  return found;
}

}  // namespace pmc::query
