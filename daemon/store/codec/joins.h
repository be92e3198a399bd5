// SPDX-License-Identifier: GPL-2.0-or-later
// Code that was stored without a name joins its real function when a later window tells which that is.
#pragma once

#include <functional>
#include <optional>

#include "store/contents.h"

namespace pmc::store {

/// What becomes of one function's entry.
struct Join {
  Id target = 0;
  std::uint64_t shift = 0;  ///< The entry's start less the target's.
  Id from_code = 0;         ///< The module_code() of the entry,
  Id to_code = 0;           ///< and that of the target.
};

/// Gives the join of an entry, if it has one. Its target may have one in turn.
using FindJoin = std::function<std::optional<Join>(Id function)>;

/// Samples that pass from one group of a summary to another, which differs only in its code.
struct Transfer {
  Group from;
  Id to_code = 0;
};

/// What the joins do to the summary of a detail that has these groups.
std::vector<Transfer> transfers_of(const std::vector<Group>& groups, const FindJoin& find);

/// For that summary, or for a sum that includes it.
void apply_transfers(Summary& summary, const std::vector<Transfer>& transfers);

/// Makes a detail of any depth what it would have been with the names on time. Returns whether it changed.
bool apply_joins(Detail& detail, const FindJoin& find);

/// Does both to an encoded detail, and returns the transfers. Returns nothing if the detail stays as it is.
/// One whose finer parts are damaged keeps only its groups. Throws Damaged if those are damaged too.
std::optional<std::vector<Transfer>> join_encoded(std::string& detail, const FindJoin& find);

/// Gives each group the key that `change` makes of its own, and adds up what is then alike. The owner may
/// change only in a detail without threads. `change` returns what to add to the offsets in the group, or
/// for such a detail kNoOffset, if they mean nothing any more. Operations change likewise.
void regroup(Detail& detail, const std::function<std::uint64_t(GroupKey&)>& change);

}  // namespace pmc::store
