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

template <typename Name>
std::vector<const Name*> names_in(const std::unordered_map<store::Id, Catalog::Entry<Name>>& entries) {
  std::vector<const Name*> names;
  names.reserve(entries.size());
  for (const auto& [id, entry] : entries) names.push_back(&entry.name);
  return names;
}

}  // namespace

const store::EventKind& Catalog::event(store::Id id) {
  const auto [found, added] = events_.try_emplace(id);
  if (added) found->second = read_or([&] { return reader_.event(id); }, store::EventKind{kDamagedName});
  return found->second;
}

const Catalog::Entry<store::Owner>& Catalog::owner(store::Id id) {
  const auto [found, added] = owners_.try_emplace(id);
  auto& [owner, wanted] = found->second;
  if (added) {
    owner =
        read_or([&] { return reader_.owner(id); }, store::Owner{kDamagedName, kDamagedName, kDamagedName});
    wanted = matches_name(filter_.processes, owner.process) &&
             matches_name(filter_.containers, owner.container) &&
             matches_cgroup(filter_.cgroups, owner.cgroup);
  }
  return found->second;
}

const Catalog::Entry<Module>& Catalog::read_module(store::Id id) {
  const auto [found, added] = modules_.try_emplace(id);
  auto& [module, wanted] = found->second;
  if (added) {
    module = read_or([&] { return reader_.module(id); }, Module{.name = kDamagedName});
    wanted = matches_module(filter_.modules, module);
  }
  recent_modules_.keep(id, &found->second);
  return found->second;
}

const Catalog::Entry<Code>& Catalog::code(store::Id id) {
  const auto [found, added] = codes_.try_emplace(id);
  auto& [code, wanted] = found->second;
  if (added) {
    auto [function, folded] = read_or([&] { return reader_.function(id); },
                                      store::StoredFunction{{.name = kDamagedName, .named = false}});
    const Entry<Module>& home = module(function.module);
    const std::uint64_t stored_start = function.start;
    if (!function.named && !folded) function = with_late_name(home.name, function);
    code = {&home.name,  std::move(function.name), function.start, function.size, function.named, folded,
            stored_start};
    code.lines = &lines_;
    wanted = home.wanted && matches_function(filter_.functions, code.name);
  }
  return found->second;
}

Function Catalog::with_late_name(const Module& module, const Function& stored) {
  const std::optional<Function> named = late_names_.name(module, stored, stored.start);
  // A name that covers only some of the stored code would be wrong for the rest.
  return named && named->start + named->size >= stored.start + stored.size ? *named : stored;
}

std::vector<const store::Owner*> Catalog::owners() const {
  return names_in(owners_);
}

std::vector<const Module*> Catalog::modules() const {
  return names_in(modules_);
}

std::vector<const Code*> Catalog::codes() const {
  return names_in(codes_);
}

}  // namespace pmc::query
