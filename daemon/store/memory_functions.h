// SPDX-License-Identifier: GPL-2.0-or-later
// The functions of windows that are kept in memory.
#pragma once

#include <map>
#include <unordered_map>

#include "store/codec/ingest.h"
#include "store/codec/name_share.h"

namespace pmc::store {

/// Each name is held once, and modules share `share` bytes as they do in a store. Nothing is taken from a
/// module once it has it, since the windows soon go anyway.
class MemoryFunctions {
 public:
  explicit MemoryFunctions(std::uint64_t share) : share_(share) {}

  /// For use in `window`. `module_name` is for a bare offset.
  Interned intern(Id module, const std::string& module_name, const Function& function, WindowId window);
  /// Throws std::out_of_range.
  [[nodiscard]] StoredFunction at(Id id) const;
  /// Whether the module's functions were refused their names.
  [[nodiscard]] bool is_over_share(Id module) const;

  /// The unnamed entry with that start and size, or 0.
  [[nodiscard]] Id find_unnamed(Id module, std::uint64_t start, std::uint64_t size) const;
  /// The first window that refers to it.
  WindowId& first_use(Id id) { return entries_.at(id).first_use; }

  /// Its ID is never given out again.
  void drop(Id id);
  void drop_unused_since(WindowId oldest);

 private:
  using Names = std::unordered_map<std::string, std::size_t>;  ///< With the number of their uses.
  struct Key {
    Id module = 0;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    bool named = false;
    bool folded = false;
    std::uintptr_t name = 0;  ///< The address of its entry among the names.
    auto operator<=>(const Key&) const = default;
  };
  struct Entry {
    Key key;
    Names::value_type* name = nullptr;
    WindowId first_use = 0;
    WindowId last_use = 0;
  };
  struct Home {
    ModuleUse use;
    bool over_share = false;
  };

  /// Returns 0 if it has no entry and may not get one.
  Id find_or_add(Key key, const std::string& name, bool may_add, bool may_add_name, WindowId window);

  std::uint64_t share_;
  std::uint64_t bytes_ = 0;
  Names names_;
  std::map<Key, Id> ids_;
  std::unordered_map<Id, Entry> entries_;
  std::unordered_map<Id, Home> homes_;
  Id last_id_ = 0;
};

}  // namespace pmc::store
