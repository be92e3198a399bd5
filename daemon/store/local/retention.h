// SPDX-License-Identifier: GPL-2.0-or-later
// Deciding what to roll up or delete next, and doing it.
#pragma once

#include <optional>
#include <vector>

#include "store/local/database.h"
#include "store/local/tables.h"
#include "store/local/writer.h"

namespace pmc::store {

/// One bounded piece of maintenance.
struct MaintenanceJob {
  enum class Kind : std::uint8_t { roll_up, prune };
  Kind kind = Kind::prune;
  bool for_space = false;  ///< Else for age.
  WindowId window = 0;     ///< The first one that it concerns.
  /// It goes on through the windows of that one's hour that come before this one,
  WindowId before = INT64_MAX;
  /// and that ended before this time on the store's clock.
  Nanos until = INT64_MAX;
};

/// `now` is on the StoreClock, and `room` is how many bytes the database may fill. Room is made in the
/// order of writing, so no date has a say in either.
std::optional<MaintenanceJob> next_job(Database& database, const Limits& limits, Nanos now,
                                       std::uint64_t room);

struct MaintenanceResult {
  WindowSpan taken;         ///< The windows that were deleted or rolled up.
  std::uint64_t bytes = 0;  ///< By how much they shrank.
  WindowId stale_hour = 0;  ///< The hour whose own summary no longer holds and was dropped, or 0.
};

/// To be called within a transaction.
MaintenanceResult run_job(Database& database, const Limits& limits, const MaintenanceJob& job);

// A row with a damaged page cannot even be deleted, and fails any transaction that reads it. So
// when a job fails, look for those outside a transaction, and then leave their details behind.
std::vector<WindowId> unreadable_windows(Database& database, const MaintenanceJob& job);
void abandon_windows(Database& database, const std::vector<WindowId>& windows);

/// The bytes of the database's pages that are in use, and of those that are not.
std::uint64_t used_bytes(Database& database);
std::uint64_t spare_bytes(Database& database);

}  // namespace pmc::store
