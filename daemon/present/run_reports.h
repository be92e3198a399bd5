// SPDX-License-Identifier: GPL-2.0-or-later
// The reports that a sampler leaves in its store's folder.
#pragma once

#include <string>

#include "store/local/writer.h"

namespace pmc::present {

/// Atomically replaces reports/latest.txt and latest.json in `dir`, and the run's dated pair. While
/// `sampling`, they also show the last five minutes. Call it from the writing thread, and after
/// end_run() for a run's last report. Returns the path of the text. Throws Error, as on a full disk.
std::string write_run_reports(const std::string& dir, store::RunId run, bool sampling);

}  // namespace pmc::present
