// SPDX-License-Identifier: GPL-2.0-or-later
// Some stores have the perf source's idle task whole under [kernel], with its interrupts. This gives
// each of those samples its context as it is read, so that Context::idle means idling in every store.
#pragma once

#include "query/catalog.h"

namespace pmc::query {

/// Whether the samples of a window or an hour have yet to be split.
bool needs_idle_split(const Run& run, const store::Summary& summary, Catalog& catalog);

/// Splits the groups of both by context. `detail` has its stacks if there are any. Afterwards a key may
/// come twice, and out of order.
void split_idle(store::Summary& summary, store::Detail& detail, Catalog& catalog);

/// Branches and loads have no stacks, so they go by their function.
void split_idle(std::vector<store::StoredOperation>& operations, Catalog& catalog);

}  // namespace pmc::query
