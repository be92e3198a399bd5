// SPDX-License-Identifier: GPL-2.0-or-later
// One store, opened for a query.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "query/catalog.h"
#include "query/hit.h"
#include "query/time/moment.h"
#include "store/scan.h"

namespace pmc::query {

struct OpenStore {
  /// Throws Error.
  OpenStore(std::string path, std::shared_ptr<store::Scan> windows, std::size_t place,
            const Selection& selection, Matcher& matcher);

  /// Keeps only the runs that `run` names, and returns whether they exist.
  bool choose_run(const std::string& run);

  /// Whether an earlier store of the query holds that moment of the run too.
  [[nodiscard]] bool repeats(RunId run, WallTime time) const;

  std::string dir;
  std::shared_ptr<store::Scan> scan;
  Catalog catalog;
  std::map<RunId, SelectedRun> runs;          ///< Those that the query is about.
  std::vector<WindowSpan> hours;              ///< Of all runs.
  std::multimap<RunId, WindowSpan> repeated;  ///< The hours that earlier stores have of its runs.
};

/// A window belongs to the range that holds its middle, so ranges that meet share none and miss none.
inline bool belongs_to(const WindowSpan& window, const Range& range) {
  return window.middle() >= range.since && window.middle() < range.until;
}

inline bool overlaps(const WindowSpan& span, const Range& range) {
  return span.to >= range.since && span.from < range.until;
}

}  // namespace pmc::query
