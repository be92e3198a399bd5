// SPDX-License-Identifier: GPL-2.0-or-later
// A roll-up keeps owners and modules apart, so endless ones would make it as large as its windows.
#pragma once

#include "store/local/interner.h"

namespace pmc::store {

/// Merges the owners, and then the modules, that have the fewest samples for their groups into other_owners()
/// and other_modules(), until the summary has about `most` groups. The detail is a rolled-up one.
void merge_rare_owners(Database& database, DatabaseInterner& interner, std::size_t most, Summary& summary,
                       Detail& detail);

}  // namespace pmc::store
