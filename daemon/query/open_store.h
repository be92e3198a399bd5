// SPDX-License-Identifier: GPL-2.0-or-later
// One store, opened for a query.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "query/catalog.h"
#include "query/hit.h"
#include "query/time/moment.h"
#include "store/local/local_scan.h"

namespace pmc::query {

struct Source {
  /// Throws Error.
  Source(const std::string& folder, std::size_t place, const Selection& selection);

  /// Keeps only the runs that `run` names, and returns whether they exist.
  bool choose_run(const std::string& run);

  /// Whether an earlier store of the query holds that moment of the run too.
  [[nodiscard]] bool repeats(store::RunId run, WallTime time) const;

  std::string dir;
  store::Reader reader;
  Catalog catalog;
  std::map<store::RunId, SourceRun> runs;  ///< Those that the query is about.
  std::vector<store::WindowSpan> hours;    ///< Of all runs.
  std::multimap<store::RunId, store::WindowSpan>
      repeated;  ///< The hours that earlier stores have of its runs.
};

/// A window belongs to the range that holds its middle, so ranges that meet share none and miss none.
inline bool belongs_to(const store::WindowSpan& window, const Range& range) {
  return window.middle() >= range.since && window.middle() < range.until;
}

inline bool overlaps(const store::WindowSpan& extent, const Range& range) {
  return extent.to >= range.since && extent.from < range.until;
}

}  // namespace pmc::query
