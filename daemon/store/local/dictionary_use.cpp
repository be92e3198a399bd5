// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/dictionary_use.h"

#include <xxhash.h>

#include "store/local/dictionary.h"

namespace pmc::store {
namespace {

/// What a row takes beside its texts, with its place in the index.
constexpr std::uint64_t kBytesPerFunction = 48;
constexpr std::uint64_t kBytesPerName = 32;
constexpr std::uint64_t kBytesPerEntry = 48;
constexpr std::uint64_t kLeastBytesPerPackedId = 4;

std::int32_t hash_of_texts(std::initializer_list<std::string_view> texts) {
  XXH64_hash_t hash = 0;
  for (const std::string_view text : texts) hash = XXH64(text.data(), text.size(), hash);
  return static_cast<std::int32_t>(hash);
}

/// Long rows leave part of their pages unused.
std::uint64_t bytes_in_pages(std::uint64_t row) {
  constexpr std::uint64_t kPage = 4096;
  return row <= kPage ? kPage / (kPage / row) : row + kPage / 8;
}

std::uint64_t name_bytes(std::uint64_t length) {
  return bytes_in_pages(kBytesPerName + length);
}

void subtract(std::uint64_t& count, std::uint64_t part) {
  count -= std::min(count, part);
}

/// Calls `visit` with each ID that `sql` selects, given the last ID so far and `value`. It may change the
/// table.
template <typename Visit>
void each_id(Database& database, const char* sql, std::int64_t value, const Visit& visit) {
  for (auto id = database.number(sql, 0, value); id; id = database.number(sql, *id, value))
    visit(static_cast<Id>(*id));
}

/// A damaged entry has no known size.
template <typename Read>
std::uint64_t bytes_of_stored(const Read& read) {
  try {
    return bytes_of(read());
  } catch (const Damaged&) {
    return 0;
  }
}

}  // namespace

std::int32_t hash_of(std::string_view name) {
  return hash_of_texts({name});
}

std::int32_t hash_of(const Owner& owner) {
  return hash_of_texts({owner.process, owner.container, owner.cgroup});
}

std::int32_t hash_of(const Module& module) {
  return hash_of_texts({module.identity, module.name});
}

std::uint64_t bytes_of(const Owner& owner) {
  return bytes_in_pages(kBytesPerEntry + owner.process.size() + owner.container.size() + owner.cgroup.size());
}

std::uint64_t bytes_of(const Module& module) {
  return bytes_in_pages(kBytesPerEntry + module.identity.size() + module.name.size() + module.path.size() +
                        module.unnamed_reason.size());
}

std::uint64_t bytes_of_pack(std::uint64_t ids, std::uint64_t length) {
  return bytes_in_pages(kBytesPerFunction + std::max(length, kLeastBytesPerPackedId * ids));
}

DictionaryUse::DictionaryUse(Database& database) : database_(&database) {
  Statement row = database.query("SELECT function_bytes, other_bytes FROM dictionary");
  if (row.step()) saved_ = {row.number(0), row.number(1)};
  std::tie(function_bytes_, other_bytes_) = saved_;
  if (function_bytes_ == 0) all_hashes_.emplace();
}

ModuleUse& DictionaryUse::changed(Id module) {
  const auto [known, first] = modules_.try_emplace(module);
  auto& [now, saved] = known->second;
  if (first) {
    Statement row = database_->query("SELECT function_bytes, bytes FROM modules WHERE id = ?", module);
    if (row.step())
      now = saved = {static_cast<std::uint64_t>(row.number(0)), static_cast<std::uint64_t>(row.number(1))};
  }
  return now;
}

Id DictionaryUse::find_name(std::string_view name) {
  if (all_hashes_ && !all_hashes_->contains(hash_of(name))) return 0;
  Statement rows =
      database_->query("SELECT id, name FROM names WHERE hash = ? ORDER BY id DESC", hash_of(name));
  for (int tried = 0; tried < kMostCandidates && rows.step(); ++tried) {
    if (rows.bytes(1) == name) return static_cast<Id>(rows.number(0));
  }
  return 0;
}

Id DictionaryUse::take_name(std::string_view name, Id found) {
  if (found != 0) {
    database_->run("UPDATE names SET uses = uses + 1 WHERE id = ?", found);
    return found;
  }
  database_->run("INSERT INTO names (hash, uses, name) VALUES (?, 1, ?)", hash_of(name), name);
  if (all_hashes_) all_hashes_->insert(hash_of(name));
  function_bytes_ += name_bytes(name.size());
  return static_cast<Id>(database_->last_id());
}

void DictionaryUse::add_function(Id module, int flags, std::optional<std::size_t> name_length) {
  if ((flags & kFoldedFlag) != 0) {
    add_other(kBytesPerFunction);
    return;
  }
  ModuleUse& use = changed(module);
  use.function_bytes += kBytesPerFunction;
  use.bytes += kBytesPerFunction + (name_length ? name_bytes(*name_length) : 0);
  function_bytes_ += kBytesPerFunction;
}

void DictionaryUse::resize_packs(Id module, std::uint64_t bytes_before, std::uint64_t bytes) {
  for (std::uint64_t* count : {&changed(module).bytes, &function_bytes_})
    subtract(*count += bytes, bytes_before);
}

void DictionaryUse::release_function(Id function) {
  Statement row = database_->query(
      "SELECT module, flags, length(CAST(functions.name AS BLOB)), name_id, uses, length(CAST(names.name AS "
      "BLOB)), size "
      "FROM functions LEFT JOIN names ON names.id = name_id WHERE functions.id = ?",
      function);
  if (!row.step()) return;
  const auto module = static_cast<Id>(row.number(0));
  const std::int64_t flags = row.number(1);
  if ((flags & kPackedFlag) != 0) {
    resize_packs(module, bytes_of_pack(row.number(6), row.number(2)), 0);
    return;
  }
  const std::uint64_t own_bytes = kBytesPerFunction + static_cast<std::uint64_t>(row.number(2));
  const std::int64_t name = row.number(3);
  const std::int64_t uses = row.number(4);
  const std::uint64_t shared_bytes = uses == 0 ? 0 : name_bytes(static_cast<std::uint64_t>(row.number(5)));
  if (uses > 1) database_->run("UPDATE names SET uses = uses - 1 WHERE id = ?", name);
  if (uses == 1) {
    database_->run("DELETE FROM names WHERE id = ?", name);
    subtract(function_bytes_, shared_bytes);
  }
  if ((flags & kFoldedFlag) != 0) {
    release_other(kBytesPerFunction);
    return;
  }
  ModuleUse& use = changed(module);
  subtract(use.function_bytes, kBytesPerFunction);
  subtract(use.bytes, own_bytes + shared_bytes);
  subtract(function_bytes_, own_bytes);
}

void DictionaryUse::save() {
  for (const auto& [module, uses] : std::exchange(modules_, {})) {
    const auto& [now, saved] = uses;
    if (now != saved)
      database_->run("UPDATE modules SET function_bytes = ?, bytes = ? WHERE id = ?", now.function_bytes,
                     now.bytes, module);
  }
  if (saved_ == std::pair(function_bytes_, other_bytes_)) return;
  saved_ = {function_bytes_, other_bytes_};
  database_->run("INSERT OR REPLACE INTO dictionary (rowid, function_bytes, other_bytes) VALUES (1, ?, ?)",
                 function_bytes_, other_bytes_);
}

void sweep_dictionaries(Database& database) {
  const WindowId oldest = database.number("SELECT min(id) FROM windows").value_or(INT64_MAX);
  DictionaryUse use(database);
  static_assert(kJoinedFlag == 8);
  each_id(database, "SELECT id FROM functions WHERE id > ? AND lease < ? AND NOT flags & 8", oldest,
          [&](Id id) {
            use.release_function(id);
            database.run("DELETE FROM functions WHERE id = ?", id);
          });
  each_id(database, "SELECT id FROM owners WHERE id > ? AND lease < ?", oldest, [&](Id id) {
    use.release_other(bytes_of_stored([&] { return read_owner(database, id); }));
    database.run("DELETE FROM owners WHERE id = ?", id);
  });
  each_id(database,
          "SELECT id FROM modules WHERE id > ? AND lease < ? "
          "AND NOT EXISTS (SELECT 1 FROM functions WHERE module = modules.id)",
          oldest, [&](Id id) {
            use.release_other(bytes_of_stored([&] { return read_stored_module(database, id).first; }));
            database.run("DELETE FROM modules WHERE id = ?", id);
          });
  use.save();
}

void count_dictionaries(Database& database) {
  constexpr std::int64_t kOldFormat = 1;
  std::uint64_t other_bytes = 0;
  each_id(database, "SELECT id FROM owners WHERE id > ? AND hash = ?", 0, [&](Id id) {
    const Owner owner = read_owner(database, id, kOldFormat);
    other_bytes += bytes_of(owner);
    database.run("UPDATE owners SET hash = ? WHERE id = ?", hash_of(owner), id);
  });
  static_assert(kFoldedFlag == 2);
  each_id(database, "SELECT id FROM modules WHERE id > ? AND hash = ?", 0, [&](Id id) {
    const Module module = read_module(database, id, kOldFormat);
    other_bytes += bytes_of(module);
    database.run(
        "UPDATE modules SET hash = ?1, (function_bytes, bytes) = (SELECT ?3 * count(*), "
        "ifnull(sum(?3 + length(CAST(name AS BLOB))), 0) FROM functions WHERE module = ?2 AND NOT flags & 2) "
        "WHERE id = ?2",
        hash_of(module), id, kBytesPerFunction);
  });
  database.run(
      "INSERT INTO dictionary (rowid, function_bytes, other_bytes) VALUES (1, "
      "(SELECT ifnull(sum(bytes), 0) FROM modules), ? + ? * (SELECT count(*) FROM functions WHERE flags & "
      "2))",
      other_bytes, kBytesPerFunction);
}

}  // namespace pmc::store
