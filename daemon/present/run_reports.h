// SPDX-License-Identifier: GPL-2.0-or-later
// The reports that a sampler leaves in its store's folder.
#pragma once

#include <string>

#include "base/model/stored.h"

namespace pmc::present {

/// While `sampling`, they also show the last five minutes. Throws Error.
RunReports run_reports(const std::string& dir, RunId run, bool sampling);

}  // namespace pmc::present
