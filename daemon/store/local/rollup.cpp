// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/rollup.h"

#include <algorithm>

#include "store/codec/common_stacks.h"
#include "store/codec/folding.h"

namespace pmc::store {
namespace {

std::size_t count_groups(const std::vector<Entry>& entries) {
  std::size_t groups = 0;
  for (std::size_t index = 0; index < entries.size(); ++index)
    groups += index == 0 || entries[index - 1].key.group != entries[index].key.group ? 1 : 0;
  return groups;
}

/// Each node's stack without what lies below the function that is charged.
std::vector<std::uint32_t> callers_only(const Stacks& stacks) {
  std::vector<std::uint32_t> outer{kWholeRoot, kTruncatedRoot};
  for (std::uint32_t node = kStackRoots; node < stacks.nodes.size(); ++node) {
    const auto [parent, site] = stacks.nodes[node];
    outer.push_back(outer[parent] != parent || stacks.sites[site] == kChargedSite ? outer[parent] : node);
  }
  return outer;
}

/// Each owner pays for its own use of a function. Else one that many share would cost more than any share
/// holds.
std::uint64_t use_of(const GroupKey& key) {
  return std::uint64_t{key.owner} << 32U | key.code;
}

}  // namespace

void Rollup::add(const Detail& detail) {
  std::size_t sorted = entries_.size();
  if (detail.stacks.nodes.empty()) {
    for (const Group& group : detail.groups) entries_.push_back({{group.key}, group.amount});
  } else {
    StackCopier copier(detail.stacks, tree_, false);
    const std::vector<std::uint32_t> callers = callers_only(detail.stacks);
    for (const Row& row : detail.rows) {
      EntryKey key{.group = detail.groups[row.group].key,
                   .stack = row.stack != kNoStack ? copier.copy(callers[row.stack]) : kNoStack};
      detach_direct_caller(tree_, key);
      entries_.push_back({key, row.amount()});
      if (tree_.trie.nodes().size() <= kSlack * rooms_.stacks + kMostNewNodes) continue;
      settle(sorted);
      sorted = entries_.size();
      copier.forget();
    }
  }
  hot_.add(detail);
  settle(sorted);
  follow_folds();
  if (hot_.size() > kSlackForInstructions * rooms_.instructions)
    hot_.shrink(kSlackForInstructions / 2 * rooms_.instructions, kSlack / 2 * rooms_.functions, fold_);
}

void Rollup::follow_folds() {
  if (folded_.empty()) return;
  hot_.follow_folds(
      [&](const GroupKey& key) { return folded_.contains(use_of(key)) ? fold_(key.code) : key.code; });
  folded_.clear();
}

void Rollup::settle(std::size_t sorted) {
  coalesce_entries(entries_, sorted);
  groups_ = count_groups(entries_);
  if (overfull() || entries_.size() - groups_ + tree_.trie.nodes().size() > kSlack * rooms_.stacks)
    shrink(kSlack / 2);
}

Detail Rollup::finish() {
  shrink(1);
  attach_direct_callers(tree_, entries_);
  follow_folds();
  hot_.shrink(rooms_.instructions, rooms_.functions, fold_);
  Detail detail;
  hot_.move_into(detail);
  assemble(entries_, detail);
  if (std::ranges::any_of(entries_, [](const Entry& entry) { return entry.key.stack != kNoStack; })) {
    detail.stacks = tree_.stacks();
  } else {
    detail.rows.clear();
  }
  return detail;
}

void Rollup::shrink(std::size_t times_the_room) {
  const Dimension functions{[](const EntryKey& key) { return use_of(key.group); },
                            [this](EntryKey& key) {
                              folded_.insert(use_of(key.group));
                              key.group.code = fold_(key.group.code);
                            }};
  if (groups_ > times_the_room * rooms_.functions)
    fold_values(entries_, functions, {times_the_room * rooms_.functions});
  keep_common_stacks(tree_, entries_, times_the_room * rooms_.stacks);
  groups_ = count_groups(entries_);
}

}  // namespace pmc::store
