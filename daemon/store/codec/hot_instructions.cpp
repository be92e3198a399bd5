// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/codec/hot_instructions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/model/index.h"
#include "store/codec/fair_share.h"

namespace pmc::store {
namespace {

/// Merges the items from `sorted` on, which are sorted too, with those before them.
template <typename Item>
void merge_in(std::vector<Item>& items, std::size_t sorted) {
  std::ranges::inplace_merge(items, items.begin() + static_cast<std::ptrdiff_t>(sorted), {}, &Item::key);
  add_equal_neighbours(items);
}

/// Calls `fold` for the loads that do not fit into `room`. With `by_offset`, the entries that have an offset
/// take room, and those of one instruction stay or go together. Without, the others do, function by function.
void fold_rare_loads(std::vector<StoredOperation>& loads, bool by_offset, std::size_t room,
                     const std::function<void(OperationKey&)>& fold) {
  if (loads.size() <= room) return;
  const auto place_of = [&](const OperationKey& key) {
    return std::pair(std::uint64_t{key.group.owner} << 32U | key.group.code, by_offset ? key.offset : 0);
  };
  std::vector<std::pair<std::uint64_t, std::uint64_t>> places;
  std::vector<Claim> claims;
  std::vector<std::uint32_t> of_load;
  of_load.reserve(loads.size());
  Index index;
  for (const auto& [key, amount, latency] : loads) {
    const auto place = place_of(key);
    const std::uint32_t at = of_load.emplace_back(index.find_or_add(
        mix(mix(0, place.first), place.second), [&](std::uint32_t known) { return places[known] == place; }));
    if (at == places.size()) {
      places.push_back(place);
      claims.push_back({key.group.owner});
    }
    claims[at].cost += (key.offset != kNoOffset) == by_offset ? 1 : 0;
    // Reports rank loads by their latency, and some CPUs time only those that miss.
    claims[at].samples += amount.samples + latency;
  }
  if (cost_of(claims) <= room) return;
  const std::vector<bool> kept = keep_fairly(claims, {room});
  for (std::size_t load = 0; load < loads.size(); ++load) {
    if (!kept[of_load[load]]) fold(loads[load].key);
  }
  sort_and_add_up(loads);
}

}  // namespace

bool counts_time(const EventKind& event) {
  std::string_view name = event.name;
  name = name.substr(0, name.find(':'));
  return name == "cycles" || name == "cpu-clock" || name == "task-clock" || name.ends_with("/cycles/");
}

void HotInstructions::add(const Detail& detail) {
  std::size_t sorted = instructions_.size();
  instructions_.insert(instructions_.end(), detail.instructions.begin(), detail.instructions.end());
  for (const Row& row : detail.rows) {
    if (detail.is_rolled_up()) break;
    if (row.samples == 0) continue;
    const InstructionKey key{detail.groups[row.group].key, row.offset};
    if (instructions_.size() == sorted || instructions_.back().key != key) instructions_.push_back({key});
    instructions_.back().amount += row.amount();
  }
  merge_in(instructions_, sorted);

  std::vector<StoredOperation> loads;
  for (const auto& [key, amount, latency] : detail.operations) {
    if (is_branch(key.outcome)) continue;
    loads.push_back({{.group = key.group, .offset = key.offset, .outcome = key.outcome, .timed = key.timed},
                     amount,
                     latency});
  }
  sort_and_add_up(loads);
  sorted = loads_.size();
  loads_.insert(loads_.end(), loads.begin(), loads.end());
  merge_in(loads_, sorted);
}

void HotInstructions::follow_folds(const std::function<Id(const GroupKey&)>& code_of) {
  std::erase_if(instructions_, [&](const StoredInstruction& each) {
    return code_of(each.key.group) != each.key.group.code;
  });
  for (auto& [key, amount, latency] : loads_) {
    if (std::exchange(key.group.code, code_of(key.group)) != key.group.code) key.offset = kNoOffset;
  }
  sort_and_add_up(loads_);
}

/// The events that come first may take three quarters of the room, and whatever the others leave.
void HotInstructions::keep_hottest(std::size_t room) {
  if (instructions_.size() <= room) return;
  std::map<Id, bool> is_first;
  std::vector<Claim> first;
  std::vector<Claim> others;
  for (const auto& [key, amount] : instructions_) {
    const auto [event, added] = is_first.try_emplace(key.group.event);
    if (added) event->second = comes_first_(key.group.event);
    (event->second ? first : others).push_back({key.group.owner, 1, amount.samples});
  }
  const std::vector<bool> first_kept = keep_fairly(first, {room - std::min(others.size(), room / 4)});
  const std::vector<bool> others_kept =
      keep_fairly(others, {room - static_cast<std::size_t>(std::ranges::count(first_kept, true))});
  auto next_first = first_kept.begin();
  auto next_other = others_kept.begin();
  std::size_t left = 0;
  for (const StoredInstruction& each : instructions_) {
    if (*(is_first[each.key.group.event] ? next_first : next_other)++) instructions_[left++] = each;
  }
  instructions_.resize(left);
}

void HotInstructions::shrink(std::size_t room, std::size_t room_for_functions,
                             const std::function<Id(Id)>& fold) {
  keep_hottest(room);
  fold_rare_loads(loads_, true, room, [](OperationKey& key) { key.offset = kNoOffset; });
  fold_rare_loads(loads_, false, room_for_functions, [&](OperationKey& key) {
    key.group.code = fold(key.group.code);
    key.offset = kNoOffset;
  });
}

void HotInstructions::move_into(Detail& detail) {
  detail.instructions = std::move(instructions_);
  detail.operations = std::move(loads_);
}

}  // namespace pmc::store
