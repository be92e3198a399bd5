// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/joins.h"

#include <algorithm>
#include <unordered_map>

#include "store/codec/assembly.h"
#include "store/codec/codec.h"

namespace pmc::store {
namespace {

/// A bare offset joins a function, which may get its name later. The bound is for a damaged store's circles.
constexpr int kLongestChain = 4;

/// Follows each entry's joins to their end, and asks for each once.
class JoinEnds {
 public:
  explicit JoinEnds(const FindJoin& find) : find_(&find) {}

  const std::optional<Join>& of(Id function) {
    const auto [known, added] = ends_.try_emplace(function);
    std::optional<Join>& end = known->second;
    if (!added) return end;
    end = (*find_)(function);
    for (int length = 1; end && length < kLongestChain; ++length) {
      const std::optional<Join> next = (*find_)(end->target);
      if (!next) break;
      end = {next->target, end->shift + next->shift, end->from_code, next->to_code};
    }
    return end;
  }

  /// Moves `function` to its target, and returns what that adds to offsets.
  std::uint64_t follow(Id& function) {
    const std::optional<Join>& join = of(function);
    if (!join) return 0;
    function = join->target;
    return join->shift;
  }

 private:
  const FindJoin* find_;
  std::unordered_map<Id, std::optional<Join>> ends_;
};

bool has_joined_code(const Detail& detail, JoinEnds& ends) {
  const auto joined = [&](Id function) { return ends.of(function).has_value(); };
  return std::ranges::any_of(detail.groups, [&](const Group& group) { return joined(group.key.code); }) ||
         std::ranges::any_of(detail.stacks.sites, joined, &Site::function) ||
         std::ranges::any_of(detail.operations, [&](const StoredOperation& operation) {
           return joined(operation.key.group.code) || joined(operation.key.target.function);
         });
}

void join_callers(Detail& detail, JoinEnds& ends, bool has_offsets) {
  if (detail.stacks.nodes.empty()) return;
  StacksBuilder tree;
  std::vector<std::uint32_t> sites;
  sites.reserve(detail.stacks.sites.size());
  for (Site site : detail.stacks.sites) {
    const std::uint64_t shift = ends.follow(site.function);
    if (has_offsets) site.offset += shift;
    sites.push_back(tree.site(site));
  }
  std::vector<std::uint32_t> moved{kWholeRoot, kTruncatedRoot};
  for (std::size_t index = kStackRoots; index < detail.stacks.nodes.size(); ++index) {
    const TrieNode& node = detail.stacks.nodes[index];
    moved.push_back(tree.trie.child(moved[node.parent], sites[node.frame]));
  }
  for (Row& row : detail.rows) {
    if (row.stack != kNoStack) row.stack = moved[row.stack];
  }
  for (auto& [key, amount, latency] : detail.operations) {
    if (key.stack != kNoStack) key.stack = moved[key.stack];
  }
  detail.stacks = tree.stacks();
}

Detail decode_all_depths(std::string_view blob) {
  try {
    return decode_detail(blob, Depth::all);
  } catch (const Damaged&) {
    return decode_detail(blob, Depth::groups);
  }
}

template <typename Item>
void regroup_items(std::vector<Item>& items, const std::function<std::uint64_t(GroupKey&)>& change) {
  for (Item& item : items) {
    const std::uint64_t shift = change(item.key.group);
    item.key.offset =
        shift == kNoOffset || item.key.offset == kNoOffset ? kNoOffset : item.key.offset + shift;
  }
  sort_and_add_up(items);
}

}  // namespace

std::vector<Transfer> transfers_of(const std::vector<Group>& groups, const FindJoin& find) {
  JoinEnds ends(find);
  std::vector<Transfer> transfers;
  for (const Group& group : groups) {
    const std::optional<Join>& join = ends.of(group.key.code);
    if (join && join->from_code != join->to_code)
      transfers.emplace_back(Transfer{group, join->to_code}).from.key.code = join->from_code;
  }
  return transfers;
}

void apply_transfers(Summary& summary, const std::vector<Transfer>& transfers) {
  std::vector<Group>& groups = summary.groups;
  std::vector<Group> added;
  for (const auto& [from, to_code] : transfers) {
    const auto source = std::ranges::lower_bound(groups, from.key, {}, &Group::key);
    if (source == groups.end() || source->key != from.key) continue;
    Amount& left = source->amount;
    if (left.samples < from.amount.samples || left.total < from.amount.total) continue;
    left.samples -= from.amount.samples;
    left.total -= from.amount.total;
    // Squares are stored rounded, so their difference can fall below what equal weights would give.
    const auto total = static_cast<double>(left.total);
    left.squares = left.samples == 0 ? 0
                                     : std::max(left.squares - from.amount.squares,
                                                total * total / static_cast<double>(left.samples));
    added.emplace_back(from).key.code = to_code;
  }
  std::erase_if(groups,
                [](const Group& group) { return group.amount.samples == 0 && group.amount.total == 0; });
  groups.insert(groups.end(), added.begin(), added.end());
  std::ranges::sort(groups, {}, &Group::key);
  add_equal_neighbours(groups);
}

void regroup(Detail& detail, const std::function<std::uint64_t(GroupKey&)>& change) {
  regroup_items(detail.operations, change);
  regroup_items(detail.instructions, change);
  std::erase_if(detail.instructions,
                [](const StoredInstruction& each) { return each.key.offset == kNoOffset; });
  std::vector<std::uint64_t> shifts;
  shifts.reserve(detail.groups.size());
  for (Group& group : detail.groups) shifts.push_back(change(group.key));
  if (detail.rows.empty()) {
    std::ranges::sort(detail.groups, {}, &Group::key);
    add_equal_neighbours(detail.groups);
    return;
  }
  std::vector<Entry> entries;
  entries.reserve(detail.rows.size());
  for (const Row& row : detail.rows) {
    const Group& group = detail.groups[row.group];
    const std::uint64_t offset = detail.is_rolled_up() ? 0 : row.offset + shifts[row.group];
    entries.push_back({{group.key, offset, row.thread_cpu, row.stack}, row.amount()});
  }
  coalesce_entries(entries);
  detail.groups.clear();
  detail.rows.clear();
  assemble(entries, detail);
}

bool apply_joins(Detail& detail, const FindJoin& find) {
  JoinEnds ends(find);
  if (!has_joined_code(detail, ends)) return false;
  join_callers(detail, ends, !detail.is_rolled_up());
  for (StoredOperation& operation : detail.operations)
    operation.key.target.offset += ends.follow(operation.key.target.function);
  regroup(detail, [&](GroupKey& key) { return ends.follow(key.code); });
  return true;
}

std::optional<std::vector<Transfer>> join_encoded(std::string& detail, const FindJoin& find) {
  Detail decoded = decode_all_depths(detail);
  std::vector<Transfer> transfers = transfers_of(decoded.groups, find);
  if (!apply_joins(decoded, find)) return std::nullopt;
  detail = encode_detail(decoded);
  return transfers;
}

}  // namespace pmc::store
