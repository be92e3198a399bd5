// SPDX-License-Identifier: GPL-2.0-or-later
// The runs of a store, and which of them follow one another.
#pragma once

#include <optional>
#include <vector>

#include "store/local/database.h"
#include "store/local/tables.h"

namespace pmc::store {

struct StoredRun {
  RunId id = 0;
  Run run;
  std::optional<WallTime> ended;  ///< Not if it is still going on, or was interrupted.
  bool replayed = false;          ///< It came from a raw stream.
  /// Runs with the same number were sampled one after the other, on one machine: time between them
  /// is a gap, and an overlap a step of its clock. Others are as unrelated as those of two stores.
  std::uint32_t timeline = 0;
};

/// In the order of writing. These two may throw Damaged.
std::vector<StoredRun> read_runs(Database& database);
void assign_timelines(Database& database, std::vector<StoredRun>& runs);

}  // namespace pmc::store
