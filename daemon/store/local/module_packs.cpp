// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/module_packs.h"

#include <algorithm>

#include "store/codec/section.h"

namespace pmc::store {
namespace {

/// The `start` of each pack, by which the index finds a module's.
constexpr std::int64_t kPackStart = -1;
constexpr std::size_t kLongestPackedName = 512;
constexpr std::size_t kMostPackedFunctions = 65'536;
constexpr Id kFewestPackIds = 16;
constexpr Id kMostPackIds = 256;
/// Until its pack is encoded, a function counts as its name and so much more.
constexpr std::uint64_t kBytesPerUnsavedFunction = 16;

/// Nothing if it is damaged, or is not what its row says. `row` begins with id, size and name.
std::optional<FunctionPack> pack_in(const Statement& row) try {
  FunctionPack pack(row.bytes(2));
  if (row.number(0) < pack.first() || row.number(0) - pack.first() + 1 != row.number(1) ||
      pack.size() > row.number(1))
    return std::nullopt;
  return pack;
} catch (const Damaged&) {
  return std::nullopt;
}

}  // namespace

bool has_packs(const Module& module) {
  return traits_of(module.kind).lasting_offsets && module.kind != ModuleKind::interpreted && !module.pending;
}

bool fits_a_pack(const Function& function) {
  return (function.named || function.size != 0) && function.name.size() <= kLongestPackedName;
}

FunctionPack read_pack(Database& database, Id row) {
  Statement found = database.query("SELECT name FROM functions WHERE id = ?", row);
  if (!found.step()) throw_damaged("a name is missing");
  return FunctionPack(found.bytes(0));
}

void unpack_unnamed_functions(Database& database, DictionaryUse& use, Id module) {
  struct Unpacked {
    FunctionPack pack;
    Id row = 0;
    WindowId lease = 0;
    WindowId since = 0;
  };
  std::vector<Unpacked> all;
  for (Statement rows = database.query(
           "SELECT id, size, name, lease, since FROM functions WHERE module = ? AND start = ? AND flags = ?",
           module, kPackStart, kPackedFlag);
       rows.step();) {
    if (auto pack = pack_in(rows))
      all.push_back({std::move(*pack), static_cast<Id>(rows.number(0)), rows.number(3), rows.number(4)});
  }
  for (const auto& [pack, row, lease, since] : all) {
    use.release_function(row);
    database.run("DELETE FROM functions WHERE id = ?", row);
    for (Id id = pack.first(); pack.holds(id); ++id) {
      const Function function = pack.function(id);
      use.add_function(module, 0, function.name.size());
      database.run(
          "INSERT INTO functions (id, lease, module, start, size, flags, name, name_id, since) "
          "VALUES (?, ?, ?, ?, ?, 0, '', ?, ?)",
          id, lease, module, function.start, function.size,
          use.take_name(function.name, use.find_name(function.name)), since);
    }
  }
}

ModulePacks::ModulePacks(Database& database, DictionaryUse& use, Id module, WindowId window, WindowId lease)
    : database_(&database), use_(&use), module_(module), window_(window), lease_(lease) {
  for (Statement rows = database.query(
           "SELECT id, size, name, lease FROM functions WHERE module = ? AND start = ? AND flags & ?", module,
           kPackStart, kPackedFlag);
       rows.step();) {
    std::optional<FunctionPack> pack = pack_in(rows);
    if (!pack) continue;  // Its functions are stored again.
    const auto row = static_cast<std::uint32_t>(rows_.size());
    rows_.push_back({static_cast<Id>(rows.number(0)), rows.number(3)});
    functions_ += pack->size();
    for (Id id = pack->first(); pack->holds(id); ++id) {
      Known& entry = known(pack->hash(id));
      entry = {entry.hash, id, row};
    }
    if (pack->holds(rows_.back().id)) continue;
    std::optional<OpenPack>& open = open_.at(pack->named() ? 1 : 0);
    open = OpenPack{std::move(*pack), row, bytes_of_pack(rows.number(1), rows.bytes(2).size())};
  }
}

ModulePacks::Known& ModulePacks::known(std::uint64_t hash) {
  const std::uint32_t at =
      index_.find_or_add(hash, [&](std::uint32_t other) { return known_[other].hash == hash; });
  return at < known_.size() ? known_[at] : known_.emplace_back(Known{hash});
}

void ModulePacks::renew(PackRow& row) {
  if (row.lease >= window_) return;
  row.lease = lease_;
  database_->run("UPDATE functions SET lease = ? WHERE id = ?", lease_, row.id);
}

Id ModulePacks::find(const Function& function) {
  const Known& entry = known(FunctionPack::hash(function));
  if (entry.id != 0) renew(rows_[entry.row]);
  return entry.id;
}

bool ModulePacks::full() const {
  return functions_ >= kMostPackedFunctions;
}

/// The row is written at once, so that no other function gets its IDs.
ModulePacks::OpenPack ModulePacks::begin_pack(bool named) {
  const auto first = static_cast<Id>(database_->number("SELECT max(id) FROM functions").value_or(0) + 1);
  rows_.push_back({first + kMostPackIds - 1, lease_});
  database_->run(
      "INSERT INTO functions (id, lease, module, start, size, flags, name, since) VALUES (?, ?, ?, ?, ?, ?, "
      "'', ?)",
      rows_.back().id, lease_, module_, kPackStart, kMostPackIds, kPackedFlag | (named ? kNamedFlag : 0),
      window_);
  return {
      .pack = {module_, named, first}, .row = static_cast<std::uint32_t>(rows_.size() - 1), .is_new = true};
}

Id ModulePacks::add(const Function& function) {
  std::optional<OpenPack>& open = open_.at(function.named ? 1 : 0);
  if (!open) open = begin_pack(function.named);
  renew(rows_[open->row]);
  const Id id = open->pack.add(function);
  Known& entry = known(FunctionPack::hash(function));
  entry = {entry.hash, id, open->row};
  ++functions_;
  const std::uint64_t bytes = kBytesPerUnsavedFunction + function.name.size();
  use_->resize_packs(module_, 0, bytes);
  open->counted += bytes;
  open->changed = true;
  if (id == rows_[open->row].id) {
    save(*open);
    open.reset();
  }
  return id;
}

void ModulePacks::save(OpenPack& open) {
  if (!std::exchange(open.changed, false)) return;
  PackRow& row = rows_[open.row];
  const Id stored_as = row.id;
  // IDs are never given out again, so a module that has few functions gets few to spare.
  if (std::exchange(open.is_new, false))
    row.id =
        open.pack.first() + std::clamp<Id>(4 * static_cast<Id>(functions_), kFewestPackIds, kMostPackIds) - 1;
  const Id ids = row.id - open.pack.first() + 1;
  const std::string blob = open.pack.encode();
  database_->run("UPDATE functions SET id = ?, size = ?, name = ? WHERE id = ?", row.id, ids, Blob{blob},
                 stored_as);
  const std::uint64_t bytes = bytes_of_pack(ids, blob.size());
  use_->resize_packs(module_, std::exchange(open.counted, bytes), bytes);
}

void ModulePacks::save() {
  for (std::optional<OpenPack>& open : open_) {
    if (open) save(*open);
  }
}

}  // namespace pmc::store
