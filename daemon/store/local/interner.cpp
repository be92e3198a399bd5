// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/interner.h"

#include <limits>

#include "store/local/dictionary.h"
#include "store/local/late_joins.h"
#include "store/local/newcomers.h"

namespace pmc::store {
namespace {

/// A lease runs ahead by this part of the history, so that it is seldom rewritten.
constexpr WindowId kLeaseDivisor = 8;
/// And by so many windows in a recording, where nothing is short of room.
constexpr WindowId kLeastFreeLease = 16;

/// What each window may add in owners and modules even when their share is used up.
constexpr std::uint64_t kAssuredNewBytes = 1024;

/// What a join and the entry that it keeps take.
constexpr std::uint64_t kBytesPerJoin = 96;

constexpr const char* kRenewFunction = "UPDATE functions SET lease = ? WHERE id = ?";

}  // namespace

std::uint64_t other_share(std::uint64_t max_size) {
  return max_size / 16;
}

bool is_short_of_ids(Database& database) {
  constexpr std::int64_t kMostInAWindow = 1 << 26;
  // A module's code is twice its ID.
  const auto highest = database.number(
      "SELECT max(ifnull((SELECT max(id) FROM functions), 0), ifnull((SELECT max(id) FROM owners), 0),"
      " ifnull((SELECT max(id) FROM modules), 0) * 2)");
  return highest > std::numeric_limits<Id>::max() - kMostInAWindow;
}

DatabaseInterner::DatabaseInterner(Database& database, WindowId window, std::uint64_t max_size)
    : database_(&database),
      window_(window),
      lease_(window + std::max(max_size == UINT64_MAX ? kLeastFreeLease : 0,
                               (window - database.number("SELECT min(id) FROM windows").value_or(window)) /
                                   kLeaseDivisor)),
      max_size_(max_size),
      use_(database) {}

void DatabaseInterner::admit(const Window& window) {
  const std::uint64_t share = other_share(max_size_);
  std::uint64_t room = std::max(kAssuredNewBytes, (share - std::min(share, use_.other_bytes())) / 2);
  std::uint64_t all = 0;
  for (const Task& task : window.tasks) all += bytes_of(owner_of(task));
  for (const Module& module : window.modules) all += bytes_of(module);
  if (all <= room) return;

  const auto is_new = [&](const OwnerOrModule& newcomer) {
    return std::visit([&](const auto& entry) { return find(entry).id == 0; }, newcomer);
  };
  const auto add_if_it_fits = [&](const auto& entry) {
    if (bytes_of(entry) > room) {
      full_ = true;
      return;
    }
    room -= bytes_of(entry);
    add(entry);
  };
  for (const OwnerOrModule& newcomer : newcomers_in_turn(window, is_new))
    std::visit(add_if_it_fits, newcomer);
}

Id DatabaseInterner::renew(const Found& found, const char* update) {
  if (found.lease < window_) database_->run(update, lease_, found.id);
  return found.id;
}

Id DatabaseInterner::event(const EventKind& kind) {
  const auto ask = [&](const char* sql) {
    return database_->number(sql, kind.name, kind.meaning, kind.unit, kind.period, kind.frequency,
                             kind.precise);
  };
  const auto known = ask(
      "SELECT id FROM events WHERE (name, meaning, unit, period, frequency, precise) = (?, ?, ?, ?, ?, ?)");
  if (known) return static_cast<Id>(*known);
  ask("INSERT INTO events (name, meaning, unit, period, frequency, precise) VALUES (?, ?, ?, ?, ?, ?)");
  return static_cast<Id>(database_->last_id());
}

DatabaseInterner::Found DatabaseInterner::find(const Owner& owner) {
  Statement rows = database_->query(
      "SELECT id, lease, process, container, cgroup FROM owners WHERE hash = ? ORDER BY id DESC",
      hash_of(owner));
  for (int tried = 0; tried < kMostCandidates && rows.step(); ++tried) {
    if (rows.bytes(2) == owner.process && rows.bytes(3) == owner.container && rows.bytes(4) == owner.cgroup)
      return {static_cast<Id>(rows.number(0)), rows.number(1)};
  }
  return {};
}

Id DatabaseInterner::add(const Owner& owner) {
  use_.add_other(bytes_of(owner));
  database_->run("INSERT INTO owners (lease, process, container, cgroup, hash) VALUES (?, ?, ?, ?, ?)",
                 lease_, owner.process, owner.container, owner.cgroup, hash_of(owner));
  return static_cast<Id>(database_->last_id());
}

Id DatabaseInterner::owner(const Owner& owner) {
  if (const Found found = find(owner); found.id != 0)
    return renew(found, "UPDATE owners SET lease = ? WHERE id = ?");
  return full_ && is_users(owner) ? this->owner(other_owners()) : add(owner);
}

DatabaseInterner::Found DatabaseInterner::find(const Module& module) {
  Statement rows = database_->query(
      "SELECT id, lease, identity, name, kind, flags FROM modules WHERE hash = ? ORDER BY id DESC",
      hash_of(module));
  for (int tried = 0; tried < kMostCandidates && rows.step(); ++tried) {
    if (rows.bytes(2) == module.identity && rows.bytes(3) == module.name &&
        rows.number(4) == static_cast<int>(module.kind) &&
        ((rows.number(5) & kPendingFlag) != 0) == module.pending)
      return {static_cast<Id>(rows.number(0)), rows.number(1)};
  }
  return {};
}

Id DatabaseInterner::find_module(const Module& module) {
  return find(module).id;
}

Id DatabaseInterner::add(const Module& module) {
  use_.add_other(bytes_of(module));
  database_->run(
      "INSERT INTO modules (lease, kind, identity, name, path, unnamed_reason, hash, flags) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      lease_, module.kind, module.identity, module.name, module.path, module.unnamed_reason, hash_of(module),
      module.pending ? kPendingFlag : 0);
  return starts_in_new_modules_.try_emplace(static_cast<Id>(database_->last_id())).first->first;
}

/// The latest path and reason hold, unless they are longer and there is no room for that.
void DatabaseInterner::update_hints(Id id, const Module& module) {
  const auto [stored, flags] = read_stored_module(*database_, id);
  homes_[id].flags = flags;
  Module latest = stored;
  if (!module.path.empty()) latest.path = module.path;
  if (!module.unnamed_reason.empty()) latest.unnamed_reason = module.unnamed_reason;
  if (latest == stored) return;
  if (bytes_of(latest) > bytes_of(stored) && use_.other_bytes() >= other_share(max_size_)) return;
  use_.add_other(bytes_of(latest));
  use_.release_other(bytes_of(stored));
  database_->run("UPDATE modules SET path = ?, unnamed_reason = ? WHERE id = ?", latest.path,
                 latest.unnamed_reason, id);
}

Id DatabaseInterner::enter(const Module& module, const Found& found) {
  const Id id = found.id == 0 ? add(module) : renew(found, "UPDATE modules SET lease = ? WHERE id = ?");
  homes_.try_emplace(id,
                     Home{module.name, 0, has_packs(module), module == other_modules(), use_.of(id).bytes});
  if (found.id != 0) update_hints(id, module);
  return id;
}

Id DatabaseInterner::module(const Module& module) {
  const Found found = find(module);
  return found.id == 0 && full_ && is_users(module) ? this->module(other_modules()) : enter(module, found);
}

DatabaseInterner::Found DatabaseInterner::find(Id module, const Function& function, int flags,
                                               bool has_own_name) {
  const auto fresh = starts_in_new_modules_.find(module);
  if (fresh != starts_in_new_modules_.end() && fresh->second.insert(function.start).second) return {};
  Statement rows = database_->query(
      "SELECT functions.id, lease, size, flags, ifnull(names.name, functions.name) FROM functions "
      "LEFT JOIN names ON names.id = name_id WHERE module = ? AND start = ? ORDER BY functions.id DESC",
      module, function.start);
  for (int tried = 0; tried < kMostCandidates && rows.step(); ++tried) {
    if (static_cast<std::uint64_t>(rows.number(2)) == function.size && rows.number(3) == flags &&
        (rows.bytes(4) == function.name || (!has_own_name && rows.bytes(4).empty())))
      return {static_cast<Id>(rows.number(0)), rows.number(1)};
  }
  return {};
}

/// `name` is what find_name() gave, or nothing if the reader makes the name up.
Id DatabaseInterner::add(Id module, const Function& function, int flags, std::optional<Id> name) {
  use_.add_function(module, flags, name ? std::optional(function.name.size()) : std::nullopt);
  const Id name_id = name ? use_.take_name(function.name, *name) : 0;
  database_->run(
      "INSERT INTO functions (lease, module, start, size, flags, name, name_id, since) "
      "VALUES (?, ?, ?, ?, ?, '', nullif(?, 0), nullif(?, 0))",
      lease_, module, function.start, function.size, flags, name_id, flags == 0 ? window_ : 0);
  return static_cast<Id>(database_->last_id());
}

Allowance DatabaseInterner::allowance(Id module) {
  const Home& home = homes_.at(module);
  if (home.merged) return Allowance::nothing;
  // What a module loses leaves entries for ranges behind, and those must come to an end too.
  if ((home.flags & kCutBackFlag) != 0 && use_.other_bytes() > other_share(max_size_))
    return Allowance::nothing;
  const std::uint64_t share = function_share(max_size_);
  const ModuleUse& use = use_.of(module);
  // Room is made after the window. Until then its modules may overdraw the share by a little, in equal parts.
  const std::uint64_t added = use.bytes - std::min(use.bytes, home.bytes_at_first);
  if (use_.function_bytes() > share && added > assured_part(share) / homes_.size()) return Allowance::nothing;
  return allowance_of(use, use_.function_bytes(), share);
}

ModulePacks& DatabaseInterner::packs_of(Id module) {
  if (packs_ && packs_->module() != module) save_packs();
  return packs_ ? *packs_ : packs_.emplace(*database_, use_, module, window_, lease_);
}

void DatabaseInterner::save_packs() {
  if (packs_) packs_->save();
  packs_.reset();
}

void DatabaseInterner::save() {
  save_packs();
  use_.save();
}

void DatabaseInterner::unpack_unnamed(Id module) {
  if (!unpacked_.insert(module).second) return;
  save_packs();
  starts_in_new_modules_.erase(module);
  unpack_unnamed_functions(*database_, use_, module);
}

void DatabaseInterner::mark_over_share(Id module) {
  Home& home = homes_.at(module);
  if (home.merged || (home.flags & kOverShareFlag) != 0) return;
  home.flags |= kOverShareFlag;
  database_->run("UPDATE modules SET flags = flags | ? WHERE id = ?", kOverShareFlag, module);
}

Interned DatabaseInterner::function(Id module, const Function& function) {
  const std::string& module_name = homes_.at(module).name;
  const int flags = function.named ? kNamedFlag : 0;
  const Id code = module_code(module, function.named);
  const bool has_own_name = function.named || function.name != bare_offset(function.start, module_name).name;
  ModulePacks* packs = homes_.at(module).has_packs && fits_a_pack(function) ? &packs_of(module) : nullptr;
  if (const Id id = packs != nullptr ? packs->find(function) : 0; id != 0) return {id, code};
  if (const Found found = find(module, function, flags, has_own_name); found.id != 0)
    return {renew(found, kRenewFunction), code};

  const Allowance allowed = allowance(module);
  if (allowed == Allowance::names && packs != nullptr && !packs->full()) {
    if (!function.named) unpacked_.erase(module);
    return {packs->add(function), code};
  }
  if (allowed != Allowance::nothing) {
    const std::optional<Id> name = has_own_name ? std::optional(use_.find_name(function.name)) : std::nullopt;
    if (allowed == Allowance::names || name != Id{0}) return {add(module, function, flags, name), code};
  }
  mark_over_share(module);
  // A query can name a bare offset from the file.
  if (has_own_name) return this->function(module, bare_offset(function.start, module_name));
  return {folded_entry(module, "", false), module_code(module, false)};
}

Id DatabaseInterner::folded_entry(Id module, const std::string& name, bool named) {
  const Function function{.name = name};
  const int flags = kFoldedFlag | (named ? kNamedFlag : 0);
  if (const Found found = find(module, function, flags, true); found.id != 0)
    return renew(found, kRenewFunction);
  return add(module, function, flags, name.empty() ? std::nullopt : std::optional(use_.find_name(name)));
}

Id DatabaseInterner::fold(Id function) {
  Id& folded = folds_[function];
  if (folded != 0) return folded;
  try {
    const Id code = read_module_code(*database_, function);
    const bool named = code_is_named(code);
    const auto [shared, first] = folds_of_code_.try_emplace(code);
    if (first && !read_module(*database_, module_of_code(code)).pending)
      shared->second =
          folded_entry(module_of_code(code), named ? "[rare functions]" : "[rare unnamed code]", named);
    folded = shared->second;
  } catch (const Damaged&) {
    folded = 0;
  }
  return folded != 0 ? folded : folded = function;
}

bool DatabaseInterner::may_wait(Id module) {
  if (!waiting_) {
    Waiting& waiting = waiting_.emplace(Waiting{});
    for (Statement rows =
             database_->query("SELECT from_code, count(*) FROM joins WHERE last < ? GROUP BY 1", window_);
         rows.step();) {
      const std::uint64_t bytes = kBytesPerJoin * static_cast<std::uint64_t>(rows.number(1));
      waiting.of_module[module_of_code(static_cast<Id>(rows.number(0)))] = {bytes, bytes};
      waiting.bytes += bytes;
    }
  }
  const std::uint64_t share = assured_part(function_share(max_size_));
  return waiting_->bytes < 2 * share &&
         allowance_of(waiting_->of_module[module], waiting_->bytes, share) == Allowance::names;
}

void DatabaseInterner::join(Id from, std::uint64_t start, std::uint64_t size, const Module& to,
                            const Function& real) {
  if (size != 0) unpack_unnamed(from);
  Id source = 0;
  WindowId first = 0;
  WindowId last = 0;
  {
    Statement rows = database_->query(
        "SELECT id, size, flags, ifnull(since, 0), lease FROM functions WHERE module = ? AND start = ? "
        "ORDER BY id DESC",
        from, start);
    for (int tried = 0; source == 0; ++tried) {
      if (tried == kMostCandidates || !rows.step()) return;
      if (static_cast<std::uint64_t>(rows.number(1)) == size && rows.number(2) == 0)
        source = static_cast<Id>(rows.number(0));
    }
    first = rows.number(3);
    last = std::min(window_, rows.number(4));
  }
  if (first < window_ - kPromptWindows && !may_wait(from)) return;
  // Its pending entry was let in, so the real module is too.
  const Found found = find(to);
  const Interned target = function(homes_.contains(found.id) ? found.id : enter(to, found), real);
  if (target.id == source) return;
  use_.release_function(source);
  database_->run("UPDATE functions SET flags = ?, name = '', name_id = NULL WHERE id = ?", kJoinedFlag,
                 source);
  // The target may be joined in turn, and then in these windows too. Its row may be a pack's.
  database_->run(
      "UPDATE functions SET since = ?1 WHERE id = (SELECT min(id) FROM functions WHERE id >= ?2) AND since > "
      "?1",
      first, target.id);
  database_->run(
      "INSERT INTO joins (function, target, shift, from_code, to_code, first, last) VALUES (?, ?, ?, ?, ?, "
      "?, ?)",
      source, target.id, start - real.start, module_code(from, false), target.module_code, first, last);
}

}  // namespace pmc::store
