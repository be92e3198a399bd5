// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/rollup.h"

#include <algorithm>

namespace pmc::store {
namespace {

/// The largest count that is not among the `room` highest; 0 if they all fit.
std::uint64_t highest_left_out(std::vector<std::uint64_t> counts, std::size_t room) {
  if (counts.size() <= room) return 0;
  const auto first_out = counts.begin() + static_cast<std::ptrdiff_t>(room);
  std::nth_element(counts.begin(), first_out, counts.end(), std::greater<>());
  return *first_out;
}

/// The samples at or below each node.
std::vector<std::uint64_t> samples_under(const std::vector<TrieNode>& nodes,
                                         const std::vector<Entry>& entries) {
  std::vector<std::uint64_t> samples(nodes.size());
  for (const Entry& entry : entries) {
    if (entry.key.stack != kNoStack) samples[entry.key.stack] += entry.amount.samples;
  }
  for (std::size_t node = nodes.size(); node-- > kStackRoots;) samples[nodes[node].parent] += samples[node];
  return samples;
}

}  // namespace

void Rollup::add(const Detail& detail) {
  const std::size_t sorted = entries_.size();
  if (detail.stacks.nodes.empty()) {
    for (const Group& group : detail.groups) entries_.push_back({{group.key}, group.amount});
  } else {
    std::vector<std::uint32_t> moved{kWholeRoot, kTruncatedRoot};
    for (std::size_t index = kStackRoots; index < detail.stacks.nodes.size(); ++index) {
      const TrieNode& node = detail.stacks.nodes[index];
      moved.push_back(
          tree_.trie.child(moved[node.parent], tree_.site({detail.stacks.sites[node.frame].function})));
    }
    for (const Row& row : detail.rows) {
      const Group& group = detail.groups[row.group];
      const std::uint32_t stack = row.stack == kNoStack ? kNoStack : moved[row.stack];
      entries_.push_back({{.group = group.key, .stack = stack}, amount_of(row, group.amount)});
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

std::vector<std::uint64_t> Rollup::group_samples() const {
  std::vector<std::uint64_t> samples;
  const GroupKey* last = nullptr;
  for (const Entry& entry : entries_) {
    if (last == nullptr || *last != entry.key.group) samples.push_back(0);
    samples.back() += entry.amount.samples;
    last = &entry.key.group;
  }
  return samples;
}

void Rollup::shrink_to(std::size_t room) {
  fold_functions(room);
  const std::size_t groups = group_samples().size();
  for (std::size_t nodes = room / 2; nodes > 0; nodes /= 2) {
    if (tree_.trie.nodes().size() <= room && entries_.size() <= groups + room / 2) break;
    fold_stacks(nodes);
  }
}

void Rollup::fold_functions(std::size_t room) {
  const std::vector<std::uint64_t> samples = group_samples();
  const std::uint64_t rare = highest_left_out(samples, room);
  if (rare == 0) return;
  std::size_t group = 0;
  GroupKey last = entries_.front().key.group;
  for (Entry& entry : entries_) {
    if (entry.key.group != last) ++group;
    last = entry.key.group;
    // What was counted but not sampled has no samples, and need not be rare.
    if (samples[group] > 0 && samples[group] <= rare) entry.key.group.code = fold_(last.code);
  }
  coalesce_entries(entries_);
}

void Rollup::fold_stacks(std::size_t nodes) {
  const Stacks old = tree_.stacks();
  const std::vector<std::uint64_t> samples = samples_under(old.nodes, entries_);
  const std::uint64_t rare = highest_left_out(samples, nodes);
  StacksBuilder kept;
  std::vector<std::uint32_t> moved{kWholeRoot, kTruncatedRoot};
  for (std::size_t index = kStackRoots; index < old.nodes.size(); ++index) {
    const TrieNode& node = old.nodes[index];
    if (node.parent >= kStackRoots && samples[node.parent] <= rare) {
      moved.push_back(moved[node.parent]);
    } else {
      const Site site = samples[index] <= rare ? Site() : old.sites[node.frame];
      moved.push_back(kept.trie.child(moved[node.parent], kept.site(site)));
    }
  }
  for (Entry& entry : entries_) {
    if (entry.key.stack != kNoStack) entry.key.stack = moved[entry.key.stack];
  }
  tree_ = std::move(kept);
  coalesce_entries(entries_);
}

}  // namespace pmc::store
