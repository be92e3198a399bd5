// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/assembly.h"

#include <algorithm>

namespace pmc::store {

void coalesce_entries(std::vector<Entry>& entries, std::size_t sorted) {
  const auto loose = entries.begin() + static_cast<std::ptrdiff_t>(sorted);
  // Most entries differ only in their code, and the general comparison is slow to get there.
  const auto before = [](const Entry& a, const Entry& b) {
    const GroupKey& x = a.key.group;
    const GroupKey& y = b.key.group;
    if (x.code != y.code && x.owner == y.owner && x.event == y.event && x.state == y.state)
      return x.code < y.code;
    return a.key < b.key;
  };
  if (!std::is_sorted(loose, entries.end(), before)) std::sort(loose, entries.end(), before);
  std::inplace_merge(entries.begin(), loose, entries.end(), before);
  add_equal_neighbours(entries);
}

void assemble(const std::vector<Entry>& entries, Detail& detail) {
  detail.rows.reserve(entries.size());
  for (const auto& [key, amount] : entries) {
    if (detail.groups.empty() || detail.groups.back().key != key.group)
      detail.groups.push_back({key.group, {}});
    detail.groups.back().amount += amount;
    const auto group = static_cast<std::uint32_t>(detail.groups.size() - 1);
    detail.rows.push_back({group, key.thread_cpu, key.stack, key.offset, amount.samples, amount.total});
  }
}

std::uint32_t StacksBuilder::site(const Site& site) {
  const std::uint32_t at = site_index_.find_or_add(
      mix(mix(0, site.function), site.offset), [&](std::uint32_t known) { return sites_[known] == site; });
  if (at == sites_.size()) sites_.push_back(site);
  return at;
}

}  // namespace pmc::store
