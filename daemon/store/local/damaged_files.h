// SPDX-License-Identifier: GPL-2.0-or-later
// The damaged databases that a store keeps, as store.db.damaged-N. Queries read them beside store.db.
#pragma once

#include <string>
#include <vector>

#include "store/local/report_files.h"

namespace pmc::store {

inline constexpr std::size_t kMostDamagedFiles = 8;

struct DamagedFile {
  std::string path;
  std::uint64_t number = 0;
  std::uint64_t bytes = 0;  ///< With its log.
  // Only survey_damaged_files() fills in the rest.
  RunStarts runs;  ///< A run whose description is lost starts at 0.
  WallTime from = 0;
  WallTime to = 0;
};

/// kNoRun if there is none.
inline RunId last_run_of(const RunStarts& runs) {
  return runs.empty() ? kNoRun : runs.rbegin()->first;
}

/// The oldest first.
std::vector<DamagedFile> list_damaged_files(const std::string& dir);
/// As list_damaged_files(), with what can be read of their runs and hours.
std::vector<DamagedFile> survey_damaged_files(const std::string& dir);

/// Renames the folder's database, which the caller has closed, with its log. Wherever a kill interrupts it,
/// the database has its log beside it. Returns the new path. Throws Error.
std::string set_database_aside(const std::string& dir);

/// Returns whether it did.
bool remove_damaged_file(const DamagedFile& file);

}  // namespace pmc::store
