// SPDX-License-Identifier: GPL-2.0-or-later
// The rows of `functions` that hold packs. A pack has IDs to spare, so that later windows can fill it up.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/model/index.h"
#include "store/codec/function_pack.h"
#include "store/local/dictionary_use.h"

namespace pmc::store {

/// A pack lasts as long as any of its functions, so only a module whose functions never change has packs.
bool has_packs(const Module& module);
/// Bare offsets wait for their names, and long names are shared, so each of those has a row of its own.
bool fits_a_pack(const Function& function);

/// The pack in the row with that ID. Throws Damaged.
FunctionPack read_pack(Database& database, Id row);

/// Replaces the module's packs of unnamed functions by a row for each. The IDs stay.
void unpack_unnamed_functions(Database& database, DictionaryUse& use, Id module);

/// One module's packs, within the transaction that writes `window`. Call save() before that ends.
class ModulePacks {
 public:
  /// The packs that the window uses get `lease`, if theirs has run out.
  ModulePacks(Database& database, DictionaryUse& use, Id module, WindowId window, WindowId lease);

  [[nodiscard]] Id module() const { return module_; }
  /// Returns 0 if no pack has it.
  Id find(const Function& function);
  /// Each window reads all packs of its modules, so those are limited.
  [[nodiscard]] bool full() const;
  Id add(const Function& function);
  void save();

 private:
  struct PackRow {
    Id id = 0;
    WindowId lease = 0;
  };
  struct Known {
    std::uint64_t hash = 0;
    Id id = 0;  ///< 0 if it has only been looked for.
    std::uint32_t row = 0;
  };
  /// The pack that takes the next function.
  struct OpenPack {
    FunctionPack pack;
    std::uint32_t row = 0;
    std::uint64_t counted = 0;  ///< The bytes that the dictionary's counts have for it.
    bool changed = false;
    bool is_new = false;
  };

  Known& known(std::uint64_t hash);
  void renew(PackRow& row);
  OpenPack begin_pack(bool named);
  void save(OpenPack& open);

  Database* database_;
  DictionaryUse* use_;
  Id module_;
  WindowId window_;
  WindowId lease_;
  std::vector<PackRow> rows_;
  std::vector<Known> known_;
  Index index_;
  std::size_t functions_ = 0;
  std::array<std::optional<OpenPack>, 2> open_;  ///< For unnamed functions, and for named ones.
};

}  // namespace pmc::store
