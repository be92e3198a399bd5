// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/dictionary.h"

#include "store/codec/section.h"

namespace pmc::store {
namespace {

constexpr int kNamedFlag = 1;
constexpr int kFoldedFlag = 2;

/// A lease runs ahead by this part of the history, so that it is seldom rewritten.
constexpr WindowId kLeaseDivisor = 8;

Statement read_entry(Database& database, const char* sql, Id id) {
  Statement entry = database.query(sql, id);
  if (!entry.step()) throw_damaged("a name is missing");
  return entry;
}

}  // namespace

EventKind read_event(Database& database, Id id) {
  const Statement row = read_entry(
      database, "SELECT name, meaning, unit, period, frequency, precise FROM events WHERE id = ?", id);
  return {row.text(0),
          row.text(1),
          static_cast<Unit>(row.number(2)),
          static_cast<std::uint64_t>(row.number(3)),
          static_cast<std::uint32_t>(row.number(4)),
          row.number(5) != 0};
}

Owner read_owner(Database& database, Id id) {
  const Statement row =
      read_entry(database, "SELECT process, container, cgroup FROM owners WHERE id = ?", id);
  return {row.text(0), row.text(1), row.text(2)};
}

Module read_module(Database& database, Id id) {
  const Statement row =
      read_entry(database, "SELECT kind, identity, name, path, unnamed_reason FROM modules WHERE id = ?", id);
  return {static_cast<ModuleKind>(row.number(0)), row.text(1), row.text(2), row.text(3), row.text(4)};
}

StoredFunction read_function(Database& database, Id id) {
  const Statement row =
      read_entry(database, "SELECT module, start, size, name, flags FROM functions WHERE id = ?", id);
  const std::int64_t flags = row.number(4);
  return {{static_cast<Id>(row.number(0)), static_cast<std::uint64_t>(row.number(1)),
           static_cast<std::uint64_t>(row.number(2)), row.text(3), (flags & kNamedFlag) != 0},
          (flags & kFoldedFlag) != 0};
}

DatabaseInterner::DatabaseInterner(Database& database, WindowId window)
    : database_(&database),
      window_(window),
      lease_(window +
             (window - database.number("SELECT min(id) FROM windows").value_or(window)) / kLeaseDivisor) {}

Id DatabaseInterner::renew(Statement found, const char* update) {
  if (!found.step()) return 0;
  const auto id = static_cast<Id>(found.number(0));
  if (found.number(1) < window_) database_->run(update, lease_, id);
  return id;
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

Id DatabaseInterner::owner(const Owner& owner) {
  const Id known = renew(
      database_->query("SELECT id, lease FROM owners WHERE process = ? AND container = ? AND cgroup = ?",
                       owner.process, owner.container, owner.cgroup),
      "UPDATE owners SET lease = ? WHERE id = ?");
  if (known != 0) return known;
  database_->run("INSERT INTO owners (lease, process, container, cgroup) VALUES (?, ?, ?, ?)", lease_,
                 owner.process, owner.container, owner.cgroup);
  return static_cast<Id>(database_->last_id());
}

Id DatabaseInterner::module(const Module& module) {
  const Id known =
      renew(database_->query("SELECT id, lease FROM modules WHERE identity = ? AND name = ? AND kind = ?",
                             module.identity, module.name, module.kind),
            "UPDATE modules SET lease = ? WHERE id = ?");
  if (known == 0) {
    database_->run(
        "INSERT INTO modules (lease, kind, identity, name, path, unnamed_reason) VALUES (?, ?, ?, ?, ?, ?)",
        lease_, module.kind, module.identity, module.name, module.path, module.unnamed_reason);
    return static_cast<Id>(database_->last_id());
  }
  database_->run("UPDATE modules SET path = ?2 WHERE id = ?1 AND ?2 NOT IN ('', path)", known, module.path);
  database_->run("UPDATE modules SET unnamed_reason = ?2 WHERE id = ?1 AND ?2 NOT IN ('', unnamed_reason)",
                 known, module.unnamed_reason);
  return known;
}

Id DatabaseInterner::function(Id module, const Function& function) {
  return this->function(module, function, function.named ? kNamedFlag : 0);
}

void DatabaseInterner::name_late(Id module, const Function& function) {
  database_->run(
      "UPDATE functions SET name = ?, flags = ? WHERE module = ? AND start = ? AND size = ? AND flags = 0",
      function.name, kNamedFlag, module, function.start, function.size);
}

Id DatabaseInterner::rare_functions(Id module, bool named) {
  return function(module, {.name = named ? "[rare functions]" : "[rare unnamed code]"},
                  kFoldedFlag | (named ? kNamedFlag : 0));
}

Id DatabaseInterner::function(Id module, const Function& function, int flags) {
  const Id known = renew(database_->query("SELECT id, lease FROM functions WHERE module = ? AND start = ? "
                                          "AND size = ? AND flags = ? AND name = ?",
                                          module, function.start, function.size, flags, function.name),
                         "UPDATE functions SET lease = ? WHERE id = ?");
  if (known != 0) return known;
  database_->run("INSERT INTO functions (lease, module, start, size, flags, name) VALUES (?, ?, ?, ?, ?, ?)",
                 lease_, module, function.start, function.size, flags, function.name);
  return static_cast<Id>(database_->last_id());
}

void sweep_dictionaries(Database& database) {
  const WindowId oldest = database.number("SELECT min(id) FROM windows").value_or(INT64_MAX);
  database.run("DELETE FROM functions WHERE lease < ?", oldest);
  database.run("DELETE FROM owners WHERE lease < ?", oldest);
  database.run(
      "DELETE FROM modules WHERE lease < ? AND NOT EXISTS (SELECT 1 FROM functions WHERE module = "
      "modules.id)",
      oldest);
}

}  // namespace pmc::store
