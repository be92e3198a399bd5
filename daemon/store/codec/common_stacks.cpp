// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/common_stacks.h"

#include <algorithm>
#include <utility>

#include "store/codec/folding.h"

namespace pmc::store {
namespace {

/// Of an owner's share. What that leaves is split between direct callers and outer frames.
constexpr double kPartForWholeStacks = 0.6;
constexpr double kPartForDirectCallers = 0.6;

/// The function of a stack's innermost caller; 0 if it has none, or that was folded.
Id innermost_caller(const StacksBuilder& tree, std::uint32_t stack) {
  if (stack == kNoStack || stack < kStackRoots) return 0;
  return tree.sites()[tree.trie.nodes()[stack].frame].function;
}

/// Without what it takes for the first entry of each group.
std::size_t cost_of_stacks(const StacksBuilder& tree, const std::vector<Entry>& entries) {
  std::size_t cost = tree.trie.nodes().size() - kStackRoots;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const EntryKey& key = entries[index].key;
    cost += (index > 0 && entries[index - 1].key.group == key.group ? 1 : 0) + (key.offset != 0 ? 1 : 0);
  }
  return cost;
}

/// Takes the entries that stay whole out of `entries`. Each pays for the nodes that no commoner one has.
std::vector<Entry> take_commonest(const StacksBuilder& tree, std::vector<Entry>& entries, std::size_t room) {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> order;
  for (std::uint32_t index = 0; index < entries.size(); ++index) {
    if (innermost_caller(tree, entries[index].key.stack) != 0)
      order.emplace_back(entries[index].amount.samples, index);
  }
  std::ranges::stable_sort(order, std::greater(), [](const auto& item) { return item.first; });
  const std::vector<TrieNode>& nodes = tree.trie.nodes();
  std::vector<bool> paid(nodes.size());
  std::vector<Claim> claims;
  claims.reserve(order.size());
  for (const auto& [samples, index] : order) {
    const EntryKey& key = entries[index].key;
    Claim& claim = claims.emplace_back(Claim{key.group.owner, 1, samples});
    for (std::uint32_t node = key.stack; node >= kStackRoots && !paid[node]; node = nodes[node].parent) {
      paid[node] = true;
      ++claim.cost;
    }
  }
  const std::vector<bool> kept = keep_fairly(claims, {room, true}, kPartForWholeStacks);
  std::vector<bool> taken(entries.size());
  for (std::size_t claim = 0; claim < kept.size(); ++claim) taken[order[claim].second] = kept[claim];
  std::vector<Entry> commonest;
  std::size_t left = 0;
  for (std::size_t index = 0; index < entries.size(); ++index)
    (taken[index] ? commonest.emplace_back() : entries[left++]) = entries[index];
  entries.resize(left);
  return commonest;
}

/// Leaves the direct callers of the commonest calls in the entries' offsets, and returns what those cost.
std::size_t note_common_callers(const StacksBuilder& tree, std::vector<Entry>& entries, std::size_t room) {
  constexpr std::uint32_t kCostOfCall = 2;
  for (Entry& entry : entries) {
    if (const Id caller = innermost_caller(tree, entry.key.stack); caller != 0) entry.key.offset = caller;
  }
  coalesce_entries(entries);
  const auto begins_call = [&](std::size_t index) {
    const EntryKey& key = entries[index].key;
    return index == 0 || entries[index - 1].key.offset != key.offset ||
           entries[index - 1].key.group != key.group;
  };
  std::vector<Claim> claims;
  std::vector<std::uint32_t> of_entry;
  of_entry.reserve(entries.size());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const auto& [key, amount] = entries[index];
    if (begins_call(index)) claims.push_back({key.group.owner, key.offset != 0 ? kCostOfCall : 0});
    claims.back().samples += amount.samples;
    of_entry.push_back(static_cast<std::uint32_t>(claims.size() - 1));
  }
  const std::vector<bool> kept = keep_fairly(claims, {room, true});
  std::size_t cost = 0;
  for (std::size_t claim = 0; claim < claims.size(); ++claim) cost += kept[claim] ? claims[claim].cost : 0;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    if (!kept[of_entry[index]]) entries[index].key.offset = 0;
  }
  coalesce_entries(entries);
  return cost;
}

void copy_stacks(const StacksBuilder& from, StacksBuilder& to, std::vector<Entry>& entries) {
  const Stacks stacks = from.stacks();
  StackCopier copier(stacks, to, false);
  for (Entry& entry : entries) entry.key.stack = copier.copy(entry.key.stack);
}

}  // namespace

void detach_direct_caller(const StacksBuilder& tree, EntryKey& key) {
  const Id caller = innermost_caller(tree, key.stack);
  if (caller == 0) return;
  const std::uint32_t parent = tree.trie.nodes()[key.stack].parent;
  if (parent < kStackRoots || innermost_caller(tree, parent) != 0) return;
  key.offset = caller;
  key.stack = parent;
}

void attach_direct_callers(StacksBuilder& tree, std::vector<Entry>& entries) {
  for (auto& [key, amount] : entries) {
    if (key.offset != 0)
      key.stack = tree.trie.child(key.stack, tree.site({static_cast<Id>(std::exchange(key.offset, 0))}));
  }
  coalesce_entries(entries);
}

void keep_common_stacks(StacksBuilder& tree, std::vector<Entry>& entries, std::size_t room) {
  if (cost_of_stacks(tree, entries) <= room) return;
  StacksBuilder kept;
  std::vector<Entry> whole = take_commonest(tree, entries, room);
  copy_stacks(tree, kept, whole);
  room -= std::min(room, kept.trie.nodes().size() + whole.size());
  room -= note_common_callers(tree, entries,
                              static_cast<std::size_t>(kPartForDirectCallers * static_cast<double>(room)));
  fold_stacks(tree, entries, {.node = 1, .entry = 1, .drops_unused = true}, {room});
  for (auto& [key, amount] : entries) {
    if (innermost_caller(tree, key.stack) != 0) key.offset = 0;  // It has stayed whole.
  }
  copy_stacks(tree, kept, entries);
  tree = std::move(kept);
  entries.insert(entries.end(), whole.begin(), whole.end());
  coalesce_entries(entries);
}

}  // namespace pmc::store
