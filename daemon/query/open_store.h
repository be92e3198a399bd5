// SPDX-License-Identifier: GPL-2.0-or-later
// One store, or one of the damaged files that it keeps, opened for a query.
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
  using Runs = std::map<RunId, SelectedRun>;

  /// Throws Error.
  OpenStore(std::string path, std::shared_ptr<store::Scan> windows, std::shared_ptr<Runs> shared,
            const Selection& selection, Matcher& matcher);

  /// Keeps only the runs that `run` names, and returns whether they exist.
  bool choose_run(const std::string& run);

  /// Whether an earlier store of the query holds that moment of the run too.
  [[nodiscard]] bool repeats(RunId run, WallTime time) const;

  std::string dir;
  std::shared_ptr<store::Scan> scan;
  Catalog catalog;
  std::shared_ptr<Runs> shared_runs;  ///< The files of one folder share them, as a run may span several.
  Runs& runs;                         ///< Those that the query is about.
  std::vector<WindowSpan> hours;      ///< Of all runs.
  std::multimap<RunId, WindowSpan> repeated;  ///< The hours that earlier stores have of its runs.
};

/// Opens the files of one folder, which are given oldest first, as one history. `place` is the folder's among
/// those of the query. Throws Error.
std::vector<std::unique_ptr<OpenStore>> open_stores_of(const std::string& dir,
                                                       const std::vector<std::shared_ptr<store::Scan>>& scans,
                                                       std::size_t place, const Selection& selection,
                                                       Matcher& matcher);

/// A window belongs to the range that holds its middle, so ranges that meet share none and miss none.
inline bool belongs_to(const WindowSpan& window, const Range& range) {
  return window.middle() >= range.since && window.middle() < range.until;
}

inline bool overlaps(const WindowSpan& span, const Range& range) {
  return span.to >= range.since && span.from < range.until;
}

}  // namespace pmc::query
