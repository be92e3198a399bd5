// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/catalog.h"

#include <algorithm>

#include "query/namesakes.h"

namespace pmc::query {
namespace {

bool is_named_by_any(const std::vector<std::string>& patterns, const Code& code) {
  const auto names = [&](const std::string& pattern) { return is_named_by(pattern, code, false); };
  return patterns.empty() || std::ranges::any_of(patterns, names);
}

constexpr const char* kDamagedName = "[damaged]";

template <typename Value, typename Read>
Value read_or(const Read& read, Value otherwise) {
  try {
    return read();
  } catch (const store::Damaged&) {
    return otherwise;
  }
}

template <typename Name>
std::vector<const Name*> names_in(const std::unordered_map<store::Id, Catalog::Entry<Name>>& entries) {
  std::vector<const Name*> names;
  names.reserve(entries.size());
  for (const auto& [id, entry] : entries) names.push_back(&entry.name);
  return names;
}

}  // namespace

Catalog::Catalog(store::Scan& scan, const Selection& selection)
    : scan_(scan), filter_(selection.filter), code_cache_(selection.debug_dirs) {
  idle_owner_.wanted = wants(idle_owner_.name);
  interrupts_owner_.wanted = wants(interrupts_owner_.name);
  idle_module_.wanted = matches_module(filter_.modules, idle_module_.name);
}

bool Catalog::wants(const Owner& owner) const {
  return matches_name(filter_.processes, owner.process) &&
         matches_name(filter_.containers, owner.container) && matches_cgroup(filter_.cgroups, owner.cgroup);
}

const EventKind& Catalog::event(store::Id id) {
  const auto [found, added] = events_.try_emplace(id);
  if (added) found->second = read_or([&] { return scan_.event(id); }, EventKind{kDamagedName});
  return found->second;
}

const Catalog::Entry<Owner>& Catalog::owner(store::Id id) {
  const auto [found, added] = owners_.try_emplace(id);
  auto& [owner, wanted] = found->second;
  if (added) {
    owner = read_or([&] { return scan_.owner(id); }, Owner{kDamagedName, kDamagedName, kDamagedName});
    wanted = wants(owner);
  }
  return found->second;
}

const Catalog::Entry<Module>& Catalog::read_module(store::Id id) {
  const auto [found, added] = modules_.try_emplace(id);
  auto& [module, wanted] = found->second;
  if (added) {
    module = read_or([&] { return scan_.module(id); }, Module{.name = kDamagedName});
    wanted = matches_module(filter_.modules, module);
  }
  recent_modules_.keep(id, &found->second);
  return found->second;
}

const Catalog::Entry<Code>& Catalog::code(store::Id id) {
  const auto [found, added] = codes_.try_emplace(id);
  auto& [code, wanted] = found->second;
  if (added) {
    auto [function, folded] = read_or([&] { return scan_.function(id); },
                                      store::StoredFunction{{.name = kDamagedName, .named = false}});
    const Entry<Module>& home = module(function.module);
    const std::uint64_t stored_start = function.start;
    if (!function.named && !folded) function = code_cache_.with_late_name(home.name, function);
    code = {&home.name,  std::move(function.name), function.start, function.size, function.named, folded,
            stored_start};
    code.lines = &code_cache_;
    wanted = home.wanted && is_named_by_any(filter_.functions, code);
  }
  return found->second;
}

store::Id Catalog::module_code(store::Id function) {
  const auto [found, added] = module_codes_.try_emplace(function);
  if (added) {
    const Function stored =
        read_or([&] { return scan_.function(function).function; }, Function{.named = false});
    found->second = store::module_code(stored.module, stored.named);
  }
  return found->second;
}

Clue Catalog::clue(store::Id function) {
  const auto [found, added] = clues_.try_emplace(function);
  if (added) found->second = clue_in(code(function).name.name, code(function).name.named);
  return found->second;
}

const Catalog::Entry<Owner>& Catalog::owner(store::Id id, Context context) {
  if (context == Context::idle) return idle_owner_;
  const Entry<Owner>& stored = owner(id);
  const bool of_idle_task = stored.name.process == kIdleName && stored.name.cgroup.empty();
  return of_idle_task && context != Context::task ? interrupts_owner_ : stored;
}

const Catalog::Entry<Module>& Catalog::module(store::Id id, Context context) {
  const Entry<Module>& stored = module(id);
  if (context != Context::idle) return stored;
  std::string& reason = idle_module_.name.unnamed_reason;
  if (reason.empty()) reason = stored.name.unnamed_reason;
  return idle_module_;
}

const Catalog::Entry<Code>& Catalog::code(store::Id id, Context context) {
  const Entry<Code>& stored = code(id);
  if (context != Context::idle) return stored;
  const auto [found, added] = idle_codes_.try_emplace(id, stored);
  auto& [code, wanted] = found->second;
  if (added) {
    code.module = &module(store::module_of_code(module_code(id)), context).name;
    if (!code.named && !code.folded) code.name = kIdleName;
    wanted = idle_module_.wanted && is_named_by_any(filter_.functions, code);
  }
  return found->second;
}

std::vector<const Owner*> Catalog::owners() const {
  std::vector<const Owner*> all = names_in(owners_);
  if (std::ranges::any_of(all, [](const Owner* owner) { return owner->process == kIdleName; }))
    all.push_back(&interrupts_owner_.name);
  return all;
}

std::vector<const Module*> Catalog::modules() const {
  std::vector<const Module*> all = names_in(modules_);
  std::erase_if(all, [](const Module* module) { return module->kind == ModuleKind::idle; });
  if (filter_.idle) all.push_back(&idle_module_.name);
  return all;
}

std::vector<const Code*> Catalog::codes() const {
  return names_in(codes_);
}

}  // namespace pmc::query
