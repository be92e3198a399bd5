// SPDX-License-Identifier: GPL-2.0-or-later
// Names that came after their windows. The transaction that brings them notes them in the table `joins`, and
// rewrites the windows. If those are many, later transactions go on with that, and readers apply what is
// left.
#pragma once

#include "store/codec/joins.h"
#include "store/local/schema.h"

namespace pmc::store {

/// A join that goes back no more than so many windows does not wait behind older ones.
inline constexpr WindowId kPromptWindows = 16;

/// Reads windows as they will be once they are rewritten. For one transaction, in which no join is added.
class LateJoins {
 public:
  explicit LateJoins(Database& database, std::int64_t format = kFormatVersion)
      : database_(&database), looked_(format == 1) {}

  /// Whether a window with that ID, or an hour, may still be rewritten.
  bool concern(WindowId window);
  bool concern_hour(WindowId hour);

  /// These throw Damaged.
  Summary summary(WindowId window);
  Detail detail(WindowId window, Depth depth);

 private:
  Database* database_;
  bool looked_;
  WindowId first_ = 1;
  WindowId last_ = 0;
};

/// Told of what was done to the summary of an hour.
using HourChanged = std::function<void(WindowId hour, const std::vector<Transfer>& transfers)>;

/// Rewrites some of the windows that have joined code, and deletes the entries that no
/// window refers to any more. To be called within a transaction.
void rewrite_joined_windows(Database& database, const HourChanged& changed = {});

/// The modules whose code waits for names, newest first: pending ones with their bare offsets, and runtimes
/// with their unnamed addresses.
std::vector<PendingModule> read_pending_modules(Database& database);

}  // namespace pmc::store
