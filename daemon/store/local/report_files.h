// SPDX-License-Identifier: GPL-2.0-or-later
// The files in a store's reports/ folder, and how ours are told from anybody else's.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/model/stored.h"

namespace pmc::store {

std::string reports_folder(const std::string& dir);

/// Replaces latest.txt and latest.json, and the run's dated pair, but never a file that is not a report.
/// They are no more readable than the store. Returns the path of the text. Throws Error.
std::string save_reports(const std::string& dir, const RunReports& reports);

using RunStarts = std::map<RunId, WallTime>;
RunStarts starts_of(const std::vector<StoredRun>& runs);

struct ReportFile {
  std::string path;
  std::uint64_t size = 0;
  RunId run = kNoRun;  ///< Of a dated report.
};

/// Our reports, the latest run's first. A dated one is ours if its name has both the number and the
/// start of one of `runs`.
std::vector<ReportFile> list_reports(const std::string& dir, const RunStarts& runs);
/// Returns whether it did.
bool remove_report(const ReportFile& report);

}  // namespace pmc::store
