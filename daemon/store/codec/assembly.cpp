// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/assembly.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace pmc::store {

namespace {

void sort_within_group(std::span<Entry> group) {
  std::ranges::sort(group, [](const Entry& a, const Entry& b) {
    return std::tie(a.key.offset, a.key.thread_cpu, a.key.stack) <
           std::tie(b.key.offset, b.key.thread_cpu, b.key.stack);
  });
}

void sort_within_groups(std::span<Entry> entries) {
  for (auto first = entries.begin(); first != entries.end();) {
    const auto end = std::find_if(first, entries.end(),
                                  [&](const Entry& entry) { return entry.key.group != first->key.group; });
    sort_within_group({first, end});
    first = end;
  }
}

/// Groups are far fewer than entries, so it sorts those, and deals the entries out to them.
void sort_entries(std::span<Entry> entries) {
  struct Bin {
    GroupKey key;
    std::uint32_t next = 0;  ///< At first its size, and then where its next entry goes.
  };
  std::vector<Bin> bins;
  Index index;
  std::vector<std::uint32_t> places;
  places.reserve(entries.size());
  for (const Entry& entry : entries) {
    const GroupKey& key = entry.key.group;
    const std::uint64_t rest = std::uint64_t{key.event} << 32U |
                               static_cast<unsigned>(key.state.mode) << 16U |
                               static_cast<unsigned>(key.state.context) << 8U | key.state.flags;
    const std::uint32_t bin =
        places.emplace_back(index.find_or_add(mix(mix(0, rest), std::uint64_t{key.owner} << 32U | key.code),
                                              [&](std::uint32_t known) { return bins[known].key == key; }));
    if (bin == bins.size()) bins.push_back({key});
    ++bins[bin].next;
  }
  std::vector<std::uint32_t> order(bins.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::uint32_t a, std::uint32_t b) { return bins[a].key < bins[b].key; });
  std::uint32_t start = 0;
  for (const std::uint32_t bin : order) start += std::exchange(bins[bin].next, start);
  for (std::uint32_t& place : places) place = bins[place].next++;
  for (std::uint32_t at = 0; at < places.size(); ++at) {
    while (places[at] != at) {
      std::swap(entries[at], entries[places[at]]);
      std::swap(places[at], places[places[at]]);
    }
  }
  start = 0;
  for (const std::uint32_t bin : order) {
    sort_within_group(entries.subspan(start, bins[bin].next - start));
    start = bins[bin].next;
  }
}

}  // namespace

void coalesce_entries(std::vector<Entry>& entries, std::size_t sorted) {
  const auto loose = entries.begin() + static_cast<std::ptrdiff_t>(sorted);
  if (std::ranges::is_sorted(loose, entries.end(), {}, [](const Entry& entry) { return entry.key.group; })) {
    sort_within_groups({loose, entries.end()});
  } else {
    sort_entries({loose, entries.end()});
  }
  std::ranges::inplace_merge(entries, loose, {}, &Entry::key);
  add_equal_neighbours(entries);
}

void assemble(const std::vector<Entry>& entries, Detail& detail) {
  detail.rows.reserve(entries.size());
  for (const auto& [key, amount] : entries) {
    if (detail.groups.empty() || detail.groups.back().key != key.group)
      detail.groups.push_back({key.group, {}});
    detail.groups.back().amount += amount;
    const auto group = static_cast<std::uint32_t>(detail.groups.size() - 1);
    detail.rows.push_back(
        {group, key.thread_cpu, key.stack, key.offset, amount.samples, amount.total, amount.squares});
  }
}

std::uint32_t StacksBuilder::site(const Site& site) {
  const std::uint32_t at = site_index_.find_or_add(
      mix(mix(0, site.function), site.offset), [&](std::uint32_t known) { return sites_[known] == site; });
  if (at == sites_.size()) sites_.push_back(site);
  return at;
}

}  // namespace pmc::store
