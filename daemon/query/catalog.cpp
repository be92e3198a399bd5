// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/catalog.h"

#include "code/runtimes/runtime.h"

namespace pmc::query {
namespace {

constexpr const char* kDamagedName = "[damaged]";
// What an entry of a map takes, without its strings.
constexpr std::size_t kCachedEntryBytes = 160;
constexpr std::size_t kCachedNumberBytes = 48;

/// The map's value for `key`, which `make` gives the first time.
template <typename Map, typename Make>
typename Map::mapped_type& cached(Map& map, typename Map::key_type key, const Make& make) {
  const auto found = map.find(key);
  return (found != map.end() ? found : map.emplace(key, make()).first)->second;
}

}  // namespace

Catalog::Catalog(store::Scan& scan, const Selection& selection, Matcher& matcher)
    : scan_(scan), matcher_(matcher), code_cache_(selection.debug_dirs, selection.dirs.empty()) {
  idle_module_.wanted = wants(idle_module_.name);
}

/// Without --idle, a pattern that names the idle module has matched nothing.
bool Catalog::wants(const Module& module) {
  return (module.kind != ModuleKind::idle || matcher_.filter().idle) && matcher_.passes(module);
}

void Catalog::forget_functions() {
  codes_ = decltype(codes_)(&code_memory_);
  code_memory_.release();
  idle_codes_.clear();
  module_codes_.clear();
  clues_.clear();
  roles_.clear();
  code_bytes_ = 0;
}

bool Catalog::trim(std::size_t bytes) {
  const std::size_t of_code = code_bytes_ + kCachedEntryBytes * (codes_.size() + idle_codes_.size()) +
                              kCachedNumberBytes * (module_codes_.size() + clues_.size() + roles_.size());
  if (std::max(of_code, other_bytes_) <= bytes / 2) return false;
  forget_functions();
  if (other_bytes_ <= bytes / 2) return true;
  code_cache_.forget_modules();
  recent_modules_ = {};
  modules_.clear();
  owners_.clear();
  other_bytes_ = 0;
  return true;
}

const EventKind& Catalog::event(store::Id id) {
  return cached(events_, id,
                [&] { return read_or([&] { return scan_.event(id); }, EventKind{kDamagedName}); });
}

const Catalog::Entry<Owner>& Catalog::owner(store::Id id) {
  return cached(owners_, id, [&] {
    const Owner owner =
        read_or([&] { return scan_.owner(id); }, Owner{kDamagedName, kDamagedName, kDamagedName});
    other_bytes_ += kCachedEntryBytes + owner.process.size() + owner.container.size() + owner.cgroup.size();
    return Entry<Owner>{owner, matcher_.passes(owner)};
  });
}

const Catalog::Entry<Module>& Catalog::read_module(store::Id id) {
  const Entry<Module>& entry = cached(modules_, id, [&] {
    const Module module = read_or([&] { return scan_.module(id); }, Module{.name = kDamagedName});
    other_bytes_ += 2 * kCachedEntryBytes + module.identity.size() + module.name.size() + module.path.size() +
                    module.unnamed_reason.size();
    return Entry<Module>{module, wants(module)};
  });
  recent_modules_.keep(id, &entry);
  return entry;
}

const Catalog::Entry<Code>& Catalog::code(store::Id id) {
  return cached(codes_, id, [&] {
    auto [function, folded] = read_or([&] { return scan_.function(id); },
                                      store::StoredFunction{{.name = kDamagedName, .named = false}});
    const Entry<Module>& home = module(function.module);
    const std::uint64_t stored_start = function.start;
    // The time for pending files goes to those that the query is about.
    if (!function.named && !folded && (home.wanted || !home.name.pending))
      function = code_cache_.with_late_name(modules_.at(function.module).name, function);
    Entry<Code> entry{{&home.name, std::move(function.name), function.start, function.size, function.named,
                       folded, stored_start, &code_cache_}};
    code_bytes_ += entry.name.name.size();
    entry.wanted = matcher_.passes(entry.name) && home.wanted;
    entry.stack_marks = matcher_.stack_marks(entry.name);
    return entry;
  });
}

store::Id Catalog::module_code(store::Id function) {
  return cached(module_codes_, function, [&] {
    const Function stored =
        read_or([&] { return scan_.function(function).function; }, Function{.named = false});
    return store::module_code(stored.module, stored.named);
  });
}

Clue Catalog::clue(store::Id function) {
  return cached(clues_, function,
                [&] { return clue_in(code(function).name.name, code(function).name.named); });
}

// It leaves code() alone, which may read files, and tells the filter what it has met.
Catalog::Role Catalog::role(store::Id function) {
  return cached(roles_, function, [&] {
    const Function stored = read_or([&] { return scan_.function(function).function; }, Function());
    const Module& home = module(stored.module).name;
    if (home.kind == ModuleKind::interpreted) return Role::interpreted;
    return runtimes::is_plumbing(home, stored.name) ? Role::plumbing : Role::native;
  });
}

const Catalog::Entry<Owner>& Catalog::special_owner(const char* process) {
  return cached(special_owners_, process, [&] {
    return Entry<Owner>{{process}, matcher_.passes(Owner{process})};
  });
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
  return cached(idle_codes_, id, [&] {
    Code code = stored.name;
    code.module = &module(store::module_of_code(module_code(id)), context).name;
    if (!code.named && !code.folded) code.name = kIdleName;
    code_bytes_ += code.name.size();
    return Entry<Code>{code, idle_module_.wanted && matcher_.passes(code), stored.stack_marks};
  });
}

}  // namespace pmc::query
