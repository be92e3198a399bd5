// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/table_budget.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace pmc::code {
namespace {

/// The next table to go for one kind of room, or the end.
std::vector<TableCost>::iterator next_eviction(std::vector<TableCost>& tables, std::size_t kind,
                                               const TableBudget& budget, std::uint64_t newcomer) {
  std::uint64_t all = 0;
  std::uint64_t idle = 0;
  for (const TableCost& table : tables) {
    all += table.room[kind];
    if (table.idle) idle += table.room[kind];
  }
  if (all <= budget.all[kind] && idle <= budget.idle[kind]) return tables.end();

  std::map<std::uint32_t, std::uint64_t> owners;
  std::map<std::pair<std::uint32_t, std::string_view>, std::uint64_t> files;
  for (const TableCost& table : tables) {
    if (all <= budget.all[kind] && !table.idle) continue;
    owners[table.owner] += table.room[kind];
    files[{table.owner, table.identity}] += table.room[kind];
  }
  const auto claim = [&](const TableCost& table) {
    const bool may_go =
        table.room[kind] > 0 && (table.idle || (all > budget.all[kind] && table.id != newcomer));
    return std::tuple(may_go, owners[table.owner], table.idle,
                      table.idle ? 0 : files[{table.owner, table.identity}], -table.last_sample);
  };
  const auto chosen = std::ranges::max_element(tables, {}, claim);
  return std::get<0>(claim(*chosen)) ? chosen : tables.end();
}

}  // namespace

std::vector<std::uint64_t> choose_evictions(std::vector<TableCost> tables, const TableBudget& budget,
                                            std::uint64_t newcomer) {
  std::vector<std::uint64_t> evicted;
  for (std::size_t kind = 0; kind < budget.all.size(); ++kind) {
    while (true) {
      const auto next = next_eviction(tables, kind, budget, newcomer);
      if (next == tables.end()) break;
      evicted.push_back(next->id);
      tables.erase(next);
    }
  }
  return evicted;
}

}  // namespace pmc::code
