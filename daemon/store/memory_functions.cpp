// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/memory_functions.h"

namespace pmc::store {
namespace {

/// What a function and a name take in the tables, beside the name's text.
constexpr std::uint64_t kMemoryPerFunction = 192;
constexpr std::uint64_t kMemoryPerName = 80;

}  // namespace

Id MemoryFunctions::find_or_add(Key key, const std::string& name, bool may_add, bool may_add_name,
                                WindowId window) {
  auto held = names_.find(name);
  if (held == names_.end()) {
    if (!may_add || !may_add_name) return 0;
    held = names_.emplace(name, 0).first;
    bytes_ += kMemoryPerName + name.size();
  }
  key.name = reinterpret_cast<std::uintptr_t>(&*held);
  const auto found = ids_.lower_bound(key);
  if (found != ids_.end() && found->first == key) {
    entries_.at(found->second).last_use = window;
    return found->second;
  }
  if (!may_add) return 0;
  ids_.emplace_hint(found, key, ++last_id_);
  entries_[last_id_] = {key, &*held, window, window};
  ++held->second;
  bytes_ += kMemoryPerFunction;
  ModuleUse& use = homes_[key.module].use;
  use.function_bytes += kMemoryPerFunction;
  use.bytes += kMemoryPerFunction + kMemoryPerName + name.size();
  return last_id_;
}

Interned MemoryFunctions::intern(Id module, const std::string& module_name, const Function& function,
                                 WindowId window) {
  Home& home = homes_[module];
  // Once the share is overdrawn, what is left of twice as much is shared out in the same way.
  const Allowance allowed =
      bytes_ <= share_ || home.use.bytes < (2 * share_ - std::min(2 * share_, bytes_)) / 256
          ? allowance_of(home.use, bytes_, share_)
          : Allowance::nothing;
  const bool may_add = allowed != Allowance::nothing;
  const Key key{module, function.start, function.size, function.named};
  if (const Id id = find_or_add(key, function.name, may_add, allowed == Allowance::names, window); id != 0)
    return {id, module_code(module, function.named)};
  home.over_share = true;
  Id id = find_or_add({module, function.start}, bare_offset(function.start, module_name).name, may_add, true,
                      window);
  if (id == 0) id = find_or_add({.module = module, .folded = true}, kNotKeptName, true, true, window);
  return {id, module_code(module, false)};
}

StoredFunction MemoryFunctions::at(Id id) const {
  const Entry& entry = entries_.at(id);
  const Key& key = entry.key;
  return {{key.module, key.start, key.size, entry.name->first, key.named}, key.folded};
}

bool MemoryFunctions::is_over_share(Id module) const {
  const auto home = homes_.find(module);
  return home != homes_.end() && home->second.over_share;
}

Id MemoryFunctions::find_unnamed(Id module, std::uint64_t start, std::uint64_t size) const {
  const Key wanted{module, start, size};
  const auto found = ids_.lower_bound(wanted);
  if (found == ids_.end()) return 0;
  Key key = found->first;
  key.name = 0;
  return key == wanted ? found->second : 0;
}

void MemoryFunctions::drop(Id id) {
  const Entry entry = entries_.extract(id).mapped();
  auto& [name, uses] = *entry.name;
  ids_.erase(entry.key);
  ModuleUse& use = homes_.at(entry.key.module).use;
  use.function_bytes -= kMemoryPerFunction;
  use.bytes -= kMemoryPerFunction + kMemoryPerName + name.size();
  if (use.bytes == 0) homes_.erase(entry.key.module);
  bytes_ -= kMemoryPerFunction;
  if (--uses > 0) return;
  bytes_ -= kMemoryPerName + name.size();
  names_.erase(names_.find(name));
}

void MemoryFunctions::drop_unused_since(WindowId oldest) {
  std::vector<Id> unused;
  for (const auto& [id, entry] : entries_) {
    if (entry.last_use < oldest) unused.push_back(id);
  }
  for (const Id id : unused) drop(id);
}

}  // namespace pmc::store
