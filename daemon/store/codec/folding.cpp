// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/folding.h"

#include <algorithm>
#include <utility>

namespace pmc::store {
namespace {

constexpr std::uint32_t kUnmapped = UINT32_MAX;
/// The owner of a claim that no entry has, and of one that several owners share.
constexpr Id kNoOwner = UINT32_MAX;
constexpr Id kSeveralOwners = UINT32_MAX - 1;

void add_use(Claim& claim, Id owner, std::uint64_t samples) {
  if (owner == kNoOwner) return;
  claim.owner = claim.owner == kNoOwner || claim.owner == owner ? owner : kSeveralOwners;
  claim.samples += samples;
}

void add_cost(Claim& claim, std::uint64_t cost) {
  claim.cost = static_cast<std::uint32_t>(std::min<std::uint64_t>(claim.cost + cost, UINT32_MAX));
}

bool differ_by_stack_alone(const EntryKey& a, const EntryKey& b) {
  return a.group == b.group && a.offset == b.offset && a.thread_cpu == b.thread_cpu;
}

/// Each site is charged to its node with most samples, which is the last to be folded.
void charge_sites(const StacksBuilder& tree, const StackCosts& costs, std::vector<Claim>& claims) {
  const std::vector<TrieNode>& nodes = tree.trie.nodes();
  std::vector<std::uint32_t> commonest(tree.sites().size(), kUnmapped);
  for (std::uint32_t node = kStackRoots; node < nodes.size(); ++node) {
    std::uint32_t& known = commonest[nodes[node].frame];
    if (known == kUnmapped || claims[node].samples > claims[known].samples) known = node;
  }
  for (std::size_t site = 0; site < commonest.size(); ++site) {
    if (commonest[site] != kUnmapped && tree.sites()[site].function != 0)
      add_cost(claims[commonest[site]], costs.site(tree.sites()[site]));
  }
}

/// A claim for each node, with the samples at and below it.
std::vector<Claim> claims_of_nodes(const StacksBuilder& tree, const std::vector<Entry>& entries,
                                   const StackCosts& costs) {
  const std::vector<TrieNode>& nodes = tree.trie.nodes();
  std::vector<Claim> claims(nodes.size(), {kNoOwner, costs.node});
  std::vector<std::uint32_t> depths(costs.frame_of_entry != 0 ? nodes.size() : 0);
  for (std::size_t node = kStackRoots; node < depths.size(); ++node)
    depths[node] = depths[nodes[node].parent] + 1;
  const EntryKey* last = nullptr;
  for (const auto& [key, amount] : entries) {
    if (key.stack == kNoStack) continue;
    Claim& claim = claims[key.stack];
    add_use(claim, key.group.owner, amount.samples);
    if (last != nullptr && differ_by_stack_alone(*last, key)) add_cost(claim, costs.entry);
    if (!depths.empty()) add_cost(claim, std::uint64_t{costs.frame_of_entry} * depths[key.stack]);
    last = &key;
  }
  for (std::size_t node = nodes.size(); node-- > kStackRoots;) {
    Claim& parent = claims[nodes[node].parent];
    add_use(parent, claims[node].owner, claims[node].samples);
    // What is folded already can only go with its parent.
    if (tree.sites()[nodes[node].frame].function == 0) add_cost(parent, std::exchange(claims[node].cost, 0));
  }
  if (costs.site) charge_sites(tree, costs, claims);
  for (Claim& claim : claims) {
    if (costs.drops_unused && claim.owner == kNoOwner) claim.cost = 0;
  }
  claims[kWholeRoot].cost = claims[kTruncatedRoot].cost = 0;
  return claims;
}

void keep_nodes(StacksBuilder& tree, std::vector<Entry>& entries, std::vector<bool> kept) {
  const Stacks old = std::exchange(tree, {}).stacks();
  std::vector<std::uint32_t> moved(old.nodes.size(), kUnmapped);
  for (const std::uint32_t root : {kWholeRoot, kTruncatedRoot}) {
    moved[root] = root;
    kept[root] = true;
  }
  for (std::size_t node = kStackRoots; node < old.nodes.size(); ++node) {
    const auto [parent, site] = old.nodes[node];
    kept[node] = kept[node] && kept[parent] && old.sites[site].function != 0;
    moved[node] = kept[parent]
                      ? tree.trie.child(moved[parent], tree.site(kept[node] ? old.sites[site] : Site()))
                      : moved[parent];
  }
  for (Entry& entry : entries) {
    if (entry.key.stack != kNoStack) entry.key.stack = moved[entry.key.stack];
  }
  coalesce_entries(entries);
}

/// A claim for each value. `of_entry` gets the claim of each entry.
std::vector<Claim> claims_of_values(const std::vector<Entry>& entries, const Dimension& dimension,
                                    std::vector<std::uint32_t>& of_entry) {
  // What was counted but not sampled has no samples, and need not be rare.
  constexpr std::uint64_t kCommon = std::uint64_t{1} << 40U;
  std::vector<Claim> claims;
  std::vector<std::uint64_t> values;
  Index index;
  of_entry.assign(entries.size(), kUnmapped);
  for (std::size_t entry = 0; entry < entries.size(); ++entry) {
    const auto& [key, amount] = entries[entry];
    const std::uint64_t value = dimension.value(key);
    if (value == 0) continue;
    const std::uint32_t at = of_entry[entry] =
        index.find_or_add(mix(0, value), [&](std::uint32_t known) { return values[known] == value; });
    if (at == claims.size()) {
      values.push_back(value);
      claims.push_back({kNoOwner, dimension.cost ? dimension.cost(key) : 0});
    }
    add_use(claims[at], dimension.by_owner ? key.group.owner : 0,
            amount.samples == 0 ? kCommon : amount.samples);
    if (entry == 0 || of_entry[entry - 1] != at || entries[entry - 1].key.group != key.group)
      add_cost(claims[at], dimension.group_cost);
  }
  return claims;
}

}  // namespace

Folded fold_stacks(StacksBuilder& tree, std::vector<Entry>& entries, const StackCosts& costs, Room room) {
  // Folded stacks take some room themselves, so those who pay keep less in each round, until it all fits.
  constexpr double kFirstPart = 0.875;
  constexpr int kMostFoldingRounds = 40;
  Folded folded;
  double part = kFirstPart;
  for (int round = 0; round < kMostFoldingRounds; ++round, part /= 2) {
    std::vector<Claim> claims = claims_of_nodes(tree, entries, costs);
    folded.cost = cost_of(claims);
    if (folded.cost <= room.size) break;
    std::vector<bool> kept = keep_fairly(claims, room, part);
    for (std::size_t node = 0; costs.drops_unused && node < claims.size(); ++node)
      kept[node] = kept[node] && claims[node].owner != kNoOwner;
    claims = std::vector<Claim>();
    keep_nodes(tree, entries, std::move(kept));
    folded.any = true;
  }
  return folded;
}

Folded fold_values(std::vector<Entry>& entries, const Dimension& dimension, Room room) {
  Folded folded;
  std::vector<std::uint32_t> of_entry;
  for (bool changed = true; changed;) {
    const std::vector<Claim> claims = claims_of_values(entries, dimension, of_entry);
    folded.cost = cost_of(claims);
    if (folded.cost <= room.size) break;
    // The entries that others are folded into take room too, and leaving them some saves rounds.
    const std::vector<bool> kept = keep_fairly(claims, room, folded.any ? 0.875 : 1);
    changed = false;
    for (std::size_t entry = 0; entry < entries.size(); ++entry) {
      if (of_entry[entry] == kUnmapped || kept[of_entry[entry]]) continue;
      const EntryKey before = entries[entry].key;
      dimension.fold(entries[entry].key);
      changed = changed || entries[entry].key != before;
    }
    if (changed) coalesce_entries(entries);
    folded.any = folded.any || changed;
  }
  return folded;
}

StackCopier::StackCopier(const Stacks& from, StacksBuilder& to, bool offsets)
    : from_(from), to_(to), offsets_(offsets) {
  forget();
}

void StackCopier::forget() {
  nodes_.assign(from_.nodes.size(), kUnmapped);
  sites_.assign(from_.sites.size(), kUnmapped);
}

std::uint32_t StackCopier::copy(std::uint32_t stack) {
  if (stack == kNoStack) return kNoStack;
  for (; stack >= kStackRoots && nodes_[stack] == kUnmapped; stack = from_.nodes[stack].parent)
    path_.push_back(stack);
  std::uint32_t node = stack < kStackRoots ? stack : nodes_[stack];
  for (; !path_.empty(); path_.pop_back()) {
    const std::uint32_t frame = from_.nodes[path_.back()].frame;
    const Site& site = from_.sites[frame];
    if (sites_[frame] == kUnmapped) sites_[frame] = to_.site({site.function, offsets_ ? site.offset : 0});
    node = nodes_[path_.back()] = to_.trie.child(node, sites_[frame]);
  }
  return node;
}

}  // namespace pmc::store
