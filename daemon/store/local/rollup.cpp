// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/rollup.h"

#include <algorithm>

#include "store/codec/folding.h"

namespace pmc::store {

void Rollup::add(const Detail& detail) {
  std::size_t sorted = entries_.size();
  if (detail.stacks.nodes.empty()) {
    for (const Group& group : detail.groups) entries_.push_back({{group.key}, group.amount});
  } else {
    StackCopier copier(detail.stacks, tree_, false);
    for (const Row& row : detail.rows) {
      const Group& group = detail.groups[row.group];
      entries_.push_back(
          {{.group = group.key, .stack = copier.copy(row.stack)}, amount_of(row, group.amount)});
      if (tree_.trie.nodes().size() <= kSlack * room_ + kMostNewNodes) continue;
      coalesce_entries(entries_, sorted);
      shrink_to(kSlack / 2 * room_);
      sorted = entries_.size();
      copier.forget();
    }
  }
  coalesce_entries(entries_, sorted);
  if (overfull() || tree_.trie.nodes().size() > kSlack * room_) shrink_to(kSlack / 2 * room_);
}

Detail Rollup::finish() {
  shrink_to(room_);
  Detail detail;
  assemble(entries_, detail);
  if (std::ranges::any_of(entries_, [](const Entry& entry) { return entry.key.stack != kNoStack; })) {
    detail.stacks = tree_.stacks();
  } else {
    detail.rows.clear();
  }
  return detail;
}

void Rollup::shrink_to(std::size_t room) {
  // Each owner pays for its own use of a function. Else one that many share would cost more than any share
  // holds.
  const Dimension functions{
      [](const EntryKey& key) { return std::uint64_t{key.group.owner} << 32U | key.group.code; },
      [this](EntryKey& key) { key.group.code = fold_(key.group.code); }};
  fold_values(entries_, functions, {room});
  fold_stacks(tree_, entries_, {.node = 1, .entry = 1}, {room});
}

}  // namespace pmc::store
