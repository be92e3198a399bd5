// SPDX-License-Identifier: GPL-2.0-or-later
// Folded stacks, as flamegraph.pl, inferno and speedscope read them: "outer;inner COUNT".
#pragma once

#include "present/export.h"

namespace pmc::present {

/// The counts are `samples`, or else the sums of their weights. Throws Error.
Export folded(query::History& history, const ExportOptions& options, bool samples);

}  // namespace pmc::present
