// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/time/time_filter.h"

#include <algorithm>

#include "query/open_store.h"

namespace pmc::query {
namespace {

bool selects(const Range& range, const WindowSpan& window) {
  return belongs_to(window, range) ||
         (range.until == range.since && window.from <= range.since && range.since < window.to);
}

}  // namespace

TimeFilter::TimeFilter(std::span<const std::string> wanted, std::span<const std::string> excluded, Nanos step,
                       WallTime now, const MarkFinder& find_marks) {
  const auto parse = [&](const std::string& pattern) {
    Range range = parse_range(pattern, "", now, find_marks, {"time", "time"});
    if (range.until == INT64_MAX) range.until = range.since + step;
    return range;
  };
  std::ranges::transform(wanted, std::back_inserter(wanted_), parse);
  std::ranges::transform(excluded, std::back_inserter(excluded_), parse);
}

Range TimeFilter::narrowed(Range range) const {
  if (wanted_.empty()) return range;
  Range hull{INT64_MAX, INT64_MIN};
  for (const auto& [since, until] : wanted_) {
    const Nanos slack = since == until ? kHour : 0;  // The middle of a moment's window may be on either side.
    hull = {std::min(hull.since, since - slack), std::max(hull.until, until + slack)};
  }
  return {std::max(range.since, hull.since), std::min(range.until, hull.until)};
}

bool TimeFilter::passes(const WindowSpan& window) const {
  const auto holds_it = [&](const Range& range) { return selects(range, window); };
  return (wanted_.empty() || std::ranges::any_of(wanted_, holds_it)) &&
         std::ranges::none_of(excluded_, holds_it);
}

bool TimeFilter::passes_all(const WindowSpan& hour) const {
  const auto covers = [&](const Range& range) { return range.since <= hour.from && range.until > hour.to; };
  const auto touches = [&](const Range& range) { return range.since <= hour.to && range.until >= hour.from; };
  return (wanted_.empty() || std::ranges::any_of(wanted_, covers)) &&
         std::ranges::none_of(excluded_, touches);
}

}  // namespace pmc::query
