// SPDX-License-Identifier: GPL-2.0-or-later
// What the dictionaries take, in all and by module, and the table in which each function's name is once.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "store/codec/name_share.h"
#include "store/local/database.h"

namespace pmc::store {

/// The `flags` of a function.
enum FunctionFlag : std::uint8_t {
  kNamedFlag = 1,
  kFoldedFlag = 2,   ///< It stands for other functions of its module,
  kRangeFlag = 4,    ///< namely those with the IDs from its `start` up to its own.
  kJoinedFlag = 8,   ///< It has a row in `joins`, and goes once no window refers to it.
  kPackedFlag = 16,  ///< Its `name` is a pack of the functions with the `size` IDs up to its own.
};

/// The `flags` of a module.
enum ModuleFlag : std::uint8_t {
  kPendingFlag = 1,
  kOverShareFlag = 2,  ///< Some of its functions were stored without their names.
  kCutBackFlag = 4,    ///< Some of its functions lost their entries.
};

/// An entry is found by its hash, which also shows damage that SQLite does not notice.
std::int32_t hash_of(std::string_view name);
std::int32_t hash_of(const Owner& owner);
std::int32_t hash_of(const Module& module);

/// About what the entry takes in the database.
std::uint64_t bytes_of(const Owner& owner);
std::uint64_t bytes_of(const Module& module);

/// The same for a pack with so many IDs and so long a blob. No ID is free, however well its name packs.
std::uint64_t bytes_of_pack(std::uint64_t ids, std::uint64_t length);

/// For one transaction. Its counts reach the database with save().
class DictionaryUse {
 public:
  explicit DictionaryUse(Database& database);

  /// The bytes of functions and their names,
  [[nodiscard]] std::uint64_t function_bytes() const { return function_bytes_; }
  /// and those of owners, modules and folded functions.
  [[nodiscard]] std::uint64_t other_bytes() const { return other_bytes_; }
  const ModuleUse& of(Id module) { return changed(module); }

  /// Returns 0 if it is not stored.
  Id find_name(std::string_view name);
  /// For one more function. `found` is what find_name() gave.
  Id take_name(std::string_view name, Id found);

  /// Counts a new row of `functions`. `name_length` is nothing if it bears no stored name.
  void add_function(Id module, int flags, std::optional<std::size_t> name_length);
  /// Stops counting a row of `functions` that is about to go or change, and lets go of its name.
  void release_function(Id function);
  /// Counts what a module's packs have grown or shrunk by.
  void resize_packs(Id module, std::uint64_t bytes_before, std::uint64_t bytes);
  void add_other(std::uint64_t bytes) { other_bytes_ += bytes; }
  void release_other(std::uint64_t bytes) { other_bytes_ -= std::min(other_bytes_, bytes); }

  void save();

 private:
  ModuleUse& changed(Id module);

  Database* database_;
  std::uint64_t function_bytes_ = 0;
  std::uint64_t other_bytes_ = 0;
  std::pair<std::uint64_t, std::uint64_t> saved_;
  /// Those of all names, if there were none at first. That spares a first window most of its searches.
  std::optional<std::unordered_set<std::int32_t>> all_hashes_;
  /// As they are now, and as they were saved.
  std::unordered_map<Id, std::pair<ModuleUse, ModuleUse>> modules_;
};

/// Deletes the entries that no window refers to any more.
void sweep_dictionaries(Database& database);

/// Fills in the hashes and counts of a store that had format 1.
void count_dictionaries(Database& database);

}  // namespace pmc::store
