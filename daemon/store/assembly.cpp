// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/assembly.h"

#include <algorithm>

namespace pmc::store {

void coalesce_entries(std::vector<Entry>& entries, std::size_t sorted) {
  const auto loose = entries.begin() + static_cast<std::ptrdiff_t>(sorted);
  const auto before = [](const Entry& a, const Entry& b) { return a.key < b.key; };
  if (!std::is_sorted(loose, entries.end(), before)) std::sort(loose, entries.end(), before);
  std::inplace_merge(entries.begin(), loose, entries.end(), before);
  std::size_t kept = 0;
  for (const Entry& entry : entries) {
    if (kept > 0 && entries[kept - 1].key == entry.key) {
      entries[kept - 1].amount += entry.amount;
    } else {
      entries[kept++] = entry;
    }
  }
  entries.resize(kept);
}

void assemble(const std::vector<Entry>& entries, Detail& detail) {
  detail.rows.reserve(entries.size());
  for (const auto& [key, amount] : entries) {
    if (detail.groups.empty() || detail.groups.back().key != key.group)
      detail.groups.push_back({key.group, {}});
    detail.groups.back().amount += amount;
    const auto group = static_cast<std::uint32_t>(detail.groups.size() - 1);
    detail.rows.push_back({group, key.lane, key.stack, key.offset, amount.samples, amount.total});
  }
}

Amount amount_of(const Row& row, const Amount& group) {
  const double part =
      group.total == 0 ? 0 : static_cast<double>(row.total) / static_cast<double>(group.total);
  return {row.samples, row.total, group.squares * part};
}

std::uint32_t StackTree::site(const Site& site) {
  const auto [found, added] = sites_.try_emplace(site, stacks_.sites.size());
  if (added) stacks_.sites.push_back(site);
  return found->second;
}

std::uint32_t StackTree::child(std::uint32_t parent, std::uint32_t site) {
  const auto [found, added] =
      children_.try_emplace(std::uint64_t{parent} << 32U | site, stacks_.nodes.size());
  if (added) stacks_.nodes.push_back({parent, site});
  return found->second;
}

}  // namespace pmc::store
