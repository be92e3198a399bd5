// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/catalog.h"

namespace pmc::query {
namespace {

constexpr const char* kDamagedName = "[damaged]";

template <typename Value, typename Read>
Value read_or(const Read& read, Value otherwise) {
  try {
    return read();
  } catch (const store::Damaged&) {
    return otherwise;
  }
}

}  // namespace

Catalog::Catalog(store::Scan& scan, const Selection& selection, Matcher& matcher)
    : scan_(scan), matcher_(matcher), code_cache_(selection.debug_dirs) {
  idle_module_.wanted = wants(idle_module_.name);
}

/// Without --idle, a pattern that names the idle module has matched nothing.
bool Catalog::wants(const Module& module) {
  return (module.kind != ModuleKind::idle || matcher_.filter().idle) && matcher_.passes(module);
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
    wanted = matcher_.passes(owner);
  }
  return found->second;
}

const Catalog::Entry<Module>& Catalog::read_module(store::Id id) {
  const auto [found, added] = modules_.try_emplace(id);
  auto& [module, wanted] = found->second;
  if (added) {
    module = read_or([&] { return scan_.module(id); }, Module{.name = kDamagedName});
    wanted = wants(module);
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
    wanted = matcher_.passes(code) && home.wanted;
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

const Catalog::Entry<Owner>& Catalog::special_owner(const char* process) {
  const auto [found, added] = special_owners_.try_emplace(process);
  if (added) found->second = {{process}, matcher_.passes(Owner{process})};
  return found->second;
}

const Catalog::Entry<Owner>& Catalog::owner(store::Id id, Context context) {
  if (context == Context::idle) return special_owner(kIdleName);
  const Entry<Owner>& stored = owner(id);
  const bool of_idle_task = stored.name.process == kIdleName && stored.name.cgroup.empty();
  return of_idle_task && context != Context::task ? special_owner(kInterruptsName) : stored;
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
    wanted = idle_module_.wanted && matcher_.passes(code);
  }
  return found->second;
}

}  // namespace pmc::query
