// SPDX-License-Identifier: GPL-2.0-or-later
// Why rows changed: whether they run more instructions or run them more slowly, and what binds them now.
#pragma once

#include "query/compare/side.h"

namespace pmc::query {

/// Fills in the causes of a comparison whose rows are arranged and whose metrics are compared.
void find_causes(Comparison& comparison, Side& base, Side& now);

}  // namespace pmc::query
