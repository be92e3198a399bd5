// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/idle_split.h"

#include <map>
#include <utility>

namespace pmc::query {
namespace {

bool may_be_idle(const store::GroupKey& key, Catalog& catalog) {
  if (key.state.context == Context::idle) return true;
  if (key.state.context != Context::unknown || key.state.mode != Mode::kernel) return false;
  const Owner& owner = catalog.owner(key.owner).name;
  return owner.process == kUnknownName && owner.cgroup.empty();
}

Context context_of(const store::GroupKey& key, std::uint32_t stack, const store::Stacks& stacks,
                   Catalog& catalog) {
  std::vector<Clue> clues{catalog.clue(key.code)};
  for (; stack != kNoStack && stack >= store::kStackRoots; stack = stacks.nodes[stack].parent) {
    const store::Id caller = stacks.sites[stacks.nodes[stack].frame].function;
    clues.push_back(caller == 0 ? Clue::folded : catalog.clue(caller));
  }
  return context_by_clues(key.state.context, clues);
}

/// Adds a group to `detail` for each context that the rows of `group` have.
void add_by_context(const store::Group& group, std::span<const store::Row> rows, store::Detail& detail,
                    Catalog& catalog) {
  std::map<Context, std::vector<store::Row>> parts;
  if (rows.empty()) parts.try_emplace(context_of(group.key, kNoStack, detail.stacks, catalog));
  for (const store::Row& row : rows)
    parts[context_of(group.key, row.stack, detail.stacks, catalog)].push_back(row);
  for (const auto& [context, own_rows] : parts) {
    store::Group part{group.key, rows.empty() ? group.amount : Amount()};
    part.key.state.context = context;
    for (store::Row row : own_rows) {
      part.amount += row.amount();
      row.group = static_cast<std::uint32_t>(detail.groups.size());
      detail.rows.push_back(row);
    }
    detail.groups.push_back(part);
  }
}

}  // namespace

bool needs_idle_split(const Run& run, const store::Summary& summary, Catalog& catalog) {
  if (run.source != "perf") return false;  // The module reads each sample's context from the kernel.
  bool any = false;
  for (const store::Group& group : summary.groups) {
    if (!may_be_idle(group.key, catalog)) continue;
    if (catalog.module(store::module_of_code(group.key.code)).name.kind == ModuleKind::idle) return false;
    any = true;
  }
  return any;
}

void split_idle(store::Summary& summary, store::Detail& detail, Catalog& catalog) {
  std::erase_if(summary.groups, [&](const store::Group& group) { return may_be_idle(group.key, catalog); });
  const std::vector<store::Group> groups = std::exchange(detail.groups, {});
  const std::vector<store::Row> rows = std::exchange(detail.rows, {});
  auto row = rows.begin();
  for (std::uint32_t index = 0; index < groups.size(); ++index) {
    auto first = row;
    while (row != rows.end() && row->group == index) ++row;
    const auto place = static_cast<std::uint32_t>(detail.groups.size());
    if (!may_be_idle(groups[index].key, catalog)) {
      detail.groups.push_back(groups[index]);
      for (; first != row; ++first) detail.rows.emplace_back(*first).group = place;
      continue;
    }
    add_by_context(groups[index], {first, row}, detail, catalog);
    for (const store::Group& part : std::span(detail.groups).subspan(place))
      summary.groups.emplace_back(part).key.code = catalog.module_code(part.key.code);
  }
}

void split_idle(std::vector<store::StoredOperation>& operations, Catalog& catalog) {
  for (store::StoredOperation& operation : operations) {
    store::GroupKey& key = operation.key.group;
    if (may_be_idle(key, catalog)) key.state.context = context_of(key, kNoStack, {}, catalog);
  }
}

}  // namespace pmc::query
