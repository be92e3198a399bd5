// SPDX-License-Identifier: GPL-2.0-or-later
// Choosing what a roll-up keeps of its stacks. No sample or weight is lost.
#pragma once

#include <vector>

#include "store/codec/assembly.h"

namespace pmc::store {

/// Here an entry's offset is free, so one whose stack ends in folded callers keeps its direct caller there.
/// These two move that caller out of the stack, and back into it.
void detach_direct_caller(const StacksBuilder& tree, EntryKey& key);
void attach_direct_callers(StacksBuilder& tree, std::vector<Entry>& entries);

/// Makes the stacks fit into `room`, of which a node and an entry take one each. An owner that is over an
/// equal share keeps its commonest stacks whole. The others keep the outer frames that many share, and their
/// direct caller if that call is common. It renumbers the nodes. The entries must be coalesced, and stay so.
void keep_common_stacks(StacksBuilder& tree, std::vector<Entry>& entries, std::size_t room);

}  // namespace pmc::store
