// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/dictionary.h"

#include "store/codec/section.h"
#include "store/local/dictionary_use.h"

namespace pmc::store {
namespace {

Statement read_entry(Database& database, const char* sql, Id id) {
  Statement entry = database.query(sql, id);
  if (!entry.step()) throw_damaged("a name is missing");
  return entry;
}

void check_hash(std::int64_t stored, std::int32_t computed) {
  if (stored != computed) throw_damaged("a name is not as it was written");
}

constexpr const char* kFunctionsFrom =
    "SELECT functions.id, module, start, size, flags, ifnull(names.name, functions.name), name_id, hash "
    "FROM functions LEFT JOIN names ON names.id = name_id WHERE functions.id >= ? ORDER BY 1";
constexpr const char* kFunctionsOfFormat1From =
    "SELECT id, module, start, size, flags, name, NULL, NULL FROM functions WHERE id >= ? ORDER BY 1";

/// Stepping over so many rows costs about as much as a search.
constexpr std::int64_t kMostSkippedRows = 4;

constexpr std::size_t kMostKeptPacks = 8;

/// `row` is the first at or after `id`.
void check_holds(const Statement& row, Id id) {
  const std::int64_t flags = row.number(4);
  bool holds = row.number(0) == id;
  if ((flags & kRangeFlag) != 0) holds = row.number(2) <= id;
  if ((flags & kPackedFlag) != 0) holds = row.number(0) - id < row.number(3);
  if (!holds) throw_damaged("a name is missing");
}

StoredFunction function_in(Database& database, const Statement& row) {
  const std::int64_t flags = row.number(4);
  Function function{static_cast<Id>(row.number(1)), static_cast<std::uint64_t>(row.number(2)),
                    static_cast<std::uint64_t>(row.number(3)), row.text(5), (flags & kNamedFlag) != 0};
  if ((flags & kRangeFlag) != 0) function.start = 0;
  const bool folded = (flags & kFoldedFlag) != 0;
  if (!row.is_null(6)) {
    check_hash(row.number(7), hash_of(function.name));
  } else if (function.name.empty() && folded) {
    function.name = kNotKeptName;
  } else if (function.name.empty() && !function.named) {
    const Statement module = read_entry(database, "SELECT name FROM modules WHERE id = ?", function.module);
    function.name = bare_offset(function.start, module.text(0)).name;
  }
  return {std::move(function), folded};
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

Owner read_owner(Database& database, Id id, std::int64_t format) {
  const Statement row =
      read_entry(database,
                 format == 1 ? "SELECT process, container, cgroup, 0 FROM owners WHERE id = ?"
                             : "SELECT process, container, cgroup, hash FROM owners WHERE id = ?",
                 id);
  Owner owner{row.text(0), row.text(1), row.text(2)};
  if (format > 1) check_hash(row.number(3), hash_of(owner));
  return owner;
}

std::pair<Module, int> read_stored_module(Database& database, Id id, std::int64_t format) {
  const Statement row = read_entry(
      database,
      format == 1
          ? "SELECT kind, identity, name, path, unnamed_reason, 0, 0 FROM modules WHERE id = ?"
          : "SELECT kind, identity, name, path, unnamed_reason, hash, flags FROM modules WHERE id = ?",
      id);
  const auto flags = static_cast<int>(row.number(6));
  Module module{static_cast<ModuleKind>(row.number(0)),
                row.text(1),
                row.text(2),
                row.text(3),
                row.text(4),
                (flags & kPendingFlag) != 0};
  if (format > 1) check_hash(row.number(5), hash_of(module));
  return {std::move(module), flags};
}

Module read_module(Database& database, Id id, std::int64_t format) {
  auto [module, flags] = read_stored_module(database, id, format);
  if ((flags & kOverShareFlag) != 0) module.unnamed_reason = kOverShareReason;
  return module;
}

Id read_module_code(Database& database, Id function) {
  const Statement row = read_entry(
      database, "SELECT id, module, start, size, flags FROM functions WHERE id >= ? ORDER BY id LIMIT 1",
      function);
  check_holds(row, function);
  return module_code(static_cast<Id>(row.number(1)), (row.number(4) & kNamedFlag) != 0);
}

StoredFunction FunctionReader::read(Id id) {
  for (const FunctionPack& pack : packs_) {
    if (pack.holds(id)) return {pack.function(id)};
  }
  try {
    if (!rows_ || id <= asked_ || id > rows_->number(0) + kMostSkippedRows || !advance_to(id)) {
      rows_.reset();
      rows_.emplace(read_entry(*database_, format_ == 1 ? kFunctionsOfFormat1From : kFunctionsFrom, id));
    }
  } catch (const Damaged&) {
    rows_.reset();
    throw;
  }
  asked_ = id;
  check_holds(*rows_, id);
  if ((rows_->number(4) & kPackedFlag) == 0) return function_in(*database_, *rows_);
  if (packs_.size() == kMostKeptPacks) packs_.pop_back();
  const FunctionPack& pack = packs_.emplace_front(rows_->bytes(5));
  if (!pack.holds(id)) throw_damaged("a name is missing");
  return {pack.function(id)};
}

bool FunctionReader::advance_to(Id id) {
  try {
    while (rows_->number(0) < id) {
      if (!rows_->step()) return false;
    }
    return true;
  } catch (const Damaged&) {
    return false;  // A search may get past the damage.
  }
}

}  // namespace pmc::store
