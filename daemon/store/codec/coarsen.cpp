// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/coarsen.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "store/codec/assembly.h"
#include "store/codec/codec.h"

namespace pmc::store {
namespace {

constexpr int kMostRounds = 10;
constexpr std::uint64_t kAllAreRare = UINT64_MAX;

/// Roughly the encoded bytes of one owner's detail.
struct OwnerBytes {
  std::uint64_t stacks = 0;
  std::uint64_t threads = 0;
  std::uint64_t rows = 0;
  [[nodiscard]] std::uint64_t all() const { return stacks + threads + rows; }
};

/// An owner's stacks, threads and functions with at most so many samples are rare, and get merged.
struct Rarity {
  std::uint64_t stacks = 0;
  std::uint64_t threads = 0;
  std::uint64_t functions = 0;
};
using Rarities = std::map<Id, Rarity>;

std::map<Id, OwnerBytes> bytes_by_owner(const Detail& detail) {
  std::map<Id, OwnerBytes> owners;
  std::vector<bool> counted(detail.stacks.nodes.size());
  for (const Row& row : detail.rows) {
    OwnerBytes& bytes = owners[detail.groups[row.group].key.owner];
    bytes.rows += 4;
    if (row.stack == kNoStack) continue;
    for (std::uint32_t node = row.stack; node >= kStackRoots && !counted[node];
         node = detail.stacks.nodes[node].parent) {
      counted[node] = true;
      bytes.stacks += 2;
    }
  }
  for (const Group& group : detail.groups) owners[group.key.owner].rows += 2;
  for (const StoredOperation& operation : detail.operations) owners[operation.key.group.owner].rows += 10;
  for (const Thread& thread : detail.threads) owners[thread.owner].threads += 4 + thread.name.size();
  return owners;
}

/// The most that each owner may keep, if together they are to keep that part of their bytes.
std::uint64_t fair_bytes(const std::map<Id, OwnerBytes>& owners, double part) {
  std::vector<std::uint64_t> sizes;
  std::uint64_t all = 0;
  for (const auto& [owner, bytes] : owners) all += sizes.emplace_back(bytes.all());
  std::ranges::sort(sizes);
  auto left = static_cast<std::uint64_t>(static_cast<double>(all) * part);
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    const std::uint64_t each = left / (sizes.size() - index);
    if (sizes[index] > each) return each;
    left -= sizes[index];
  }
  return UINT64_MAX;
}

/// Gives up more of what takes most. Returns false if nothing is left to give up.
bool raise_rarity(Rarity& rarity, const OwnerBytes& bytes) {
  const auto raise = [](std::uint64_t& samples) {
    samples = samples == 0 ? 1 : samples < 16 ? 16 : kAllAreRare;
  };
  if (rarity.stacks != kAllAreRare && 3 * bytes.stacks >= bytes.all()) {
    raise(rarity.stacks);
  } else if (rarity.threads != kAllAreRare && 3 * bytes.threads >= bytes.all()) {
    raise(rarity.threads);
  } else if (rarity.stacks != kAllAreRare || rarity.threads != kAllAreRare) {
    rarity.stacks = rarity.threads = kAllAreRare;  // The rows are many for their combinations.
  } else if (rarity.functions != kAllAreRare) {
    raise(rarity.functions);
  } else {
    return false;
  }
  return true;
}

/// Calls `use` with the owner and the stack of each row and load that has one.
void each_stack(Detail& detail, const auto& use) {
  for (Row& row : detail.rows) {
    if (row.stack != kNoStack) use(detail.groups[row.group].key.owner, row.stack);
  }
  for (auto& [key, amount, latency] : detail.operations) {
    if (key.stack != kNoStack) use(key.group.owner, key.stack);
  }
}

/// A rare stack keeps the outer frames that it shares with common ones, as in a roll-up.
void merge_rare_stacks(Detail& detail, Rarities& rarities) {
  const std::vector<TrieNode>& nodes = detail.stacks.nodes;
  if (nodes.empty()) return;
  std::vector<std::uint64_t> samples(nodes.size());
  for (const Row& row : detail.rows) {
    if (row.stack != kNoStack) samples[row.stack] += row.samples;
  }
  for (std::size_t node = nodes.size(); node-- > kStackRoots;) samples[nodes[node].parent] += samples[node];

  std::vector<bool> kept(nodes.size());
  std::vector<std::uint32_t*> shortened;
  each_stack(detail, [&](Id owner, std::uint32_t& stack) {
    const std::uint64_t rare = rarities[owner].stacks;
    const std::uint32_t whole = stack;
    while (rare > 0 && stack >= kStackRoots && samples[stack] <= rare) stack = nodes[stack].parent;
    if (stack != whole) shortened.push_back(&stack);
    kept[stack] = true;
  });
  for (std::size_t node = nodes.size(); node-- > kStackRoots;) {
    if (kept[node]) kept[nodes[node].parent] = true;
  }

  StacksBuilder tree;
  std::vector<std::uint32_t> moved(nodes.size(), kWholeRoot);
  moved[kTruncatedRoot] = kTruncatedRoot;
  for (std::size_t node = kStackRoots; node < nodes.size(); ++node) {
    if (kept[node])
      moved[node] =
          tree.trie.child(moved[nodes[node].parent], tree.site(detail.stacks.sites[nodes[node].frame]));
  }
  each_stack(detail, [&](Id /*owner*/, std::uint32_t& stack) { stack = moved[stack]; });
  for (std::uint32_t* stack : shortened) *stack = tree.trie.child(*stack, tree.site({}));
  detail.stacks = tree.stacks();
}

/// Sorts the items and drops repeats. Returns the new place of each.
template <typename Item>
std::vector<std::uint32_t> keep_distinct(std::vector<Item>& items) {
  const std::vector<Item> before = items;
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
  std::vector<std::uint32_t> places;
  places.reserve(before.size());
  for (const Item& item : before)
    places.push_back(
        static_cast<std::uint32_t>(std::lower_bound(items.begin(), items.end(), item) - items.begin()));
  return places;
}

/// The thread that stands for the rare ones keeps the pid if its owner has only one.
void merge_rare_threads(Detail& detail, Rarities& rarities) {
  std::vector<std::uint64_t> samples(detail.threads.size());
  for (const Row& row : detail.rows) samples[detail.thread_cpus[row.thread_cpu].thread] += row.samples;
  for (std::size_t first = 0, end = 0; first < detail.threads.size(); first = end) {
    const Id owner = detail.threads[first].owner;
    while (end < detail.threads.size() && detail.threads[end].owner == owner) ++end;
    const std::uint64_t rare = rarities[owner].threads;
    if (rare == 0 || end - first == 1) continue;
    const std::uint32_t pid =
        detail.threads[first].pid == detail.threads[end - 1].pid ? detail.threads[first].pid : 0;
    for (std::size_t thread = first; thread < end; ++thread) {
      if (samples[thread] <= rare) detail.threads[thread] = {owner, pid, 0, kOtherThreadsName};
    }
  }
  const std::vector<std::uint32_t> threads = keep_distinct(detail.threads);
  for (ThreadCpu& thread_cpu : detail.thread_cpus) thread_cpu.thread = threads[thread_cpu.thread];
  const std::vector<std::uint32_t> thread_cpus = keep_distinct(detail.thread_cpus);
  for (Row& row : detail.rows) row.thread_cpu = thread_cpus[row.thread_cpu];
  for (StoredOperation& operation : detail.operations)
    operation.key.thread_cpu = thread_cpus[operation.key.thread_cpu];
}

/// An owner's function stays or goes in all of its events together, and with its loads, so that their ratios
/// hold. This also adds up the rows and operations that the other two have made alike.
void merge_rare_functions(Detail& detail, Rarities& rarities, const std::function<Id(Id)>& fold) {
  const auto use_of = [](const GroupKey& key) { return std::uint64_t{key.owner} << 32U | key.code; };
  std::unordered_map<std::uint64_t, std::uint64_t> samples_of_use;
  for (const Group& group : detail.groups) samples_of_use[use_of(group.key)] += group.amount.samples;
  const auto is_rare = [&](const GroupKey& key, std::uint64_t samples) {
    return samples != 0 && samples <= rarities[key.owner].functions;
  };
  const auto folds = [&](GroupKey& key, std::uint64_t samples) {
    return is_rare(key, samples) && std::exchange(key.code, fold(key.code)) != key.code;
  };
  std::vector<Entry> entries;
  entries.reserve(detail.rows.size());
  for (const Row& row : detail.rows) {
    const Group& group = detail.groups[row.group];
    EntryKey key{group.key, row.offset, row.thread_cpu, row.stack};
    if (folds(key.group, samples_of_use[use_of(group.key)])) key.offset = 0;
    entries.push_back({key, row.amount()});
  }
  coalesce_entries(entries);
  detail.groups.clear();
  detail.rows.clear();
  assemble(entries, detail);

  for (auto& [key, amount, latency] : detail.operations) {
    if (is_rare(key.group, amount.samples)) key.data = 0;
    const std::uint64_t of_function = is_branch(key.outcome) ? 0 : samples_of_use[use_of(key.group)];
    if (!folds(key.group, of_function != 0 ? of_function : amount.samples)) continue;
    key.offset = key.data = 0;
    if (key.target.function != 0) key.target = {fold(key.target.function)};
  }
  sort_and_add_up(detail.operations);
}

}  // namespace

std::string encode_within(Detail detail, std::uint64_t allowed, const std::function<Id(Id function)>& fold) {
  std::string blob = encode_detail(detail);
  Rarities rarities;
  for (int round = 0; round < kMostRounds && blob.size() > allowed; ++round) {
    const std::map<Id, OwnerBytes> owners = bytes_by_owner(detail);
    const std::uint64_t fair =
        fair_bytes(owners, static_cast<double>(allowed) / static_cast<double>(blob.size()));
    bool raised = false;
    for (const auto& [owner, bytes] : owners) {
      if (bytes.all() > fair && raise_rarity(rarities[owner], bytes)) raised = true;
    }
    if (!raised) break;
    merge_rare_stacks(detail, rarities);
    merge_rare_threads(detail, rarities);
    merge_rare_functions(detail, rarities, fold);
    blob = encode_detail(detail);
  }
  return blob;
}

}  // namespace pmc::store
