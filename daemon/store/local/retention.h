// SPDX-License-Identifier: GPL-2.0-or-later
// Deciding what to roll up or delete next, and doing it.
#pragma once

#include <optional>
#include <vector>

#include "store/local/database.h"

namespace pmc::store {

/// A `max_size` below this leaves no room to work in, and is refused.
inline constexpr std::uint64_t kSmallestStore = 512U << 10U;

/// Ages are on the StoreClock, which runs only while a writer with limits does.
struct Limits {
  Nanos keep = 30 * kDay;
  std::uint64_t max_size = 1U << 30U;  ///< For the store's own files.
  Nanos keep_windows = 2 * kDay;       ///< Older windows roll up into minutes,
  Nanos keep_minutes = 7 * kDay;       ///< and older minutes into hours.
  /// Holds back some disk space, so that a full disk can still be pruned.
  bool reserve = true;

  /// For a recording, which is kept whole.
  static Limits none() { return {INT64_MAX, UINT64_MAX, INT64_MAX, INT64_MAX, false}; }
};

/// What one limit has taken in one way. Rolling up by age is routine, and is not listed.
struct Pruning {
  enum class Limit : std::uint8_t { keep, max_size, disk, damaged_files };
  enum class Action : std::uint8_t {
    deleted_windows,
    rolled_up_windows,
    deleted_reports,
    deleted_markers,
    deleted_damaged_files,
    deleted_functions
  };
  Limit limit = Limit::keep;
  Action action = Action::deleted_windows;
  WallTime from = 0;  ///< Of reports, these are the starts of their runs.
  WallTime to = 0;
  std::uint64_t count = 0;  ///< Of windows as the sampler cut them, of files, markers or functions.
  std::uint64_t bytes = 0;
};

/// One bounded piece of maintenance.
struct MaintenanceJob {
  enum class Kind : std::uint8_t { roll_up, prune, cut_back_functions };
  Kind kind = Kind::prune;
  bool for_space = false;  ///< Else for age.
  WindowId window = 0;     ///< The first one that it concerns.
  /// It goes on through the windows of that one's hour that come before this one,
  WindowId before = INT64_MAX;
  /// and that ended before this time on the store's clock.
  Nanos until = INT64_MAX;
  std::uint64_t shared_size = 0;  ///< For cutting back functions, which have a share of it.
};

/// `now` is on the StoreClock, and `room` is how many bytes the database may fill. Room is made in the
/// order of writing, so no date has a say in either. Names have a share of `shared_size`.
std::optional<MaintenanceJob> next_job(Database& database, const Limits& limits, Nanos now,
                                       std::uint64_t room, std::uint64_t shared_size);

struct MaintenanceResult {
  WindowSpan taken;             ///< The windows that were deleted or rolled up.
  std::uint64_t bytes = 0;      ///< By how much they shrank.
  WindowId stale_hour = 0;      ///< The hour whose own summary no longer holds and was dropped, or 0.
  std::uint64_t functions = 0;  ///< How many were cut back.
};

/// To be called within a transaction.
MaintenanceResult run_job(Database& database, const Limits& limits, const MaintenanceJob& job);

// A row with a damaged page cannot even be deleted, and fails any transaction that reads it. So
// when a job fails, look for those outside a transaction, and then leave their details behind.
std::vector<WindowId> unreadable_windows(Database& database, const MaintenanceJob& job);
void abandon_windows(Database& database, const std::vector<WindowId>& windows);

/// How many bytes the detail of a new window may take.
std::uint64_t room_for_detail(Database& database, std::uint64_t max_size, const Detail& detail);

/// The bytes of the database's pages that are in use, and of those that are not.
std::uint64_t used_bytes(Database& database);
std::uint64_t spare_bytes(Database& database);

}  // namespace pmc::store
