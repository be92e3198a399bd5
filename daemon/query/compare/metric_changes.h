// SPDX-License-Identifier: GPL-2.0-or-later
// How derived metrics, such as cycles per instruction, differ between two sides.
#pragma once

#include "query/compare/side.h"

namespace pmc::query {

/// Fills in the metrics of a comparison whose rows are arranged.
void compare_metrics(Comparison& comparison, Side& base, Side& now);

}  // namespace pmc::query
