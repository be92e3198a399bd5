// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/rare_owners.h"

#include <algorithm>
#include <map>
#include <set>

#include "store/codec/joins.h"
#include "store/local/dictionary.h"
#include "store/local/newcomers.h"

namespace pmc::store {
namespace {

/// The values of `field` whose groups do not fit into `room`, of those that `may_go`.
std::set<Id> rarest_values(const std::vector<Group>& groups, std::size_t room,
                           const std::function<Id(const GroupKey&)>& field,
                           const std::function<bool(Id)>& may_go) {
  struct Value {
    Id id = 0;
    std::uint64_t samples = 0;
    std::size_t groups = 0;
  };
  std::map<Id, Value> by_id;
  for (const Group& group : groups) {
    Value& value = by_id[field(group.key)];
    value.samples += group.amount.samples;
    ++value.groups;
  }
  std::vector<Value> values;
  values.reserve(by_id.size());
  for (const auto& [id, value] : by_id) values.push_back({id, value.samples, value.groups});
  std::ranges::stable_sort(values, std::greater<>(), [](const Value& value) {
    return static_cast<double>(value.samples) / static_cast<double>(value.groups);
  });
  std::set<Id> rarest;
  for (const Value& value : values) {
    if (value.groups <= room) {
      room -= value.groups;
      continue;
    }
    try {
      if (may_go(value.id)) rarest.insert(value.id);
    } catch (const Damaged&) {
      rarest.insert(value.id);
    }
  }
  return rarest;
}

void change_groups(Summary& summary, const std::function<void(GroupKey&)>& change) {
  for (Group& group : summary.groups) change(group.key);
  std::ranges::sort(summary.groups, {}, &Group::key);
  add_equal_neighbours(summary.groups);
}

}  // namespace

void merge_rare_owners(Database& database, DatabaseInterner& interner, std::size_t most, Summary& summary,
                       Detail& detail) {
  const std::set<Id> owners = rarest_values(summary.groups, most / 2, &GroupKey::owner,
                                            [&](Id id) { return is_users(read_owner(database, id)); });
  const Id other_owner = interner.owner(other_owners());
  const auto merge_owner = [&](GroupKey& key) {
    if (owners.contains(key.owner)) key.owner = other_owner;
  };
  change_groups(summary, merge_owner);

  // The owners that stay keep their modules.
  std::vector<Group> merged;
  std::ranges::copy_if(summary.groups, std::back_inserter(merged),
                       [&](const Group& group) { return group.key.owner == other_owner; });
  const std::set<Id> modules = rarest_values(
      merged, most / 2, [](const GroupKey& key) { return module_of_code(key.code); },
      [&](Id id) { return is_users(read_module(database, id)); });
  const Interned other_code =
      modules.empty() ? Interned() : interner.function(interner.module(other_modules()), {});
  change_groups(summary, [&](GroupKey& key) {
    if (key.owner == other_owner && modules.contains(module_of_code(key.code)))
      key.code = other_code.module_code;
  });

  regroup(detail, [&](GroupKey& key) -> std::uint64_t {
    merge_owner(key);
    if (key.owner != other_owner || modules.empty()) return 0;
    try {
      if (!modules.contains(module_of_code(read_module_code(database, key.code)))) return 0;
    } catch (const Damaged&) {
      // A function that cannot be read goes with the rare ones.
    }
    key.code = other_code.id;
    return kNoOffset;
  });
}

}  // namespace pmc::store
