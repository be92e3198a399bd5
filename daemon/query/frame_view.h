// SPDX-License-Identifier: GPL-2.0-or-later
// Which frames a query shows of stacks that have interpreted ones. The store holds them all, and has each
// sample under the function that the usual view charges.
#pragma once

#include "query/catalog.h"

namespace pmc::query {

/// Whether the window has samples that a view other than the usual one could give to other code.
bool may_change_self(const store::Summary& summary, FrameView view, Catalog& catalog);

/// Rewrites the stacks, and for a view other than the usual one the rows and groups too. Returns how many
/// samples had to stay with their interpreted function, since the frames below it were not kept.
std::uint64_t apply_view(store::Detail& detail, FrameView view, bool is_rolled_up, Catalog& catalog);

/// The summary's groups for such a detail.
std::vector<store::Group> groups_by_module(const store::Detail& detail, Catalog& catalog);

}  // namespace pmc::query
