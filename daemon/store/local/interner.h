// SPDX-License-Identifier: GPL-2.0-or-later
// Adding names to the dictionaries, within their shares of the size limit.
#pragma once

#include <unordered_set>

#include "store/codec/ingest.h"
#include "store/local/dictionary_use.h"
#include "store/local/module_packs.h"

namespace pmc::store {

/// Whether the next window could need an ID that is too large. IDs are never given out again.
bool is_short_of_ids(Database& database);

/// For one window, within the transaction that writes it. Call save() before that ends.
class DatabaseInterner : public Interner {
 public:
  DatabaseInterner(Database& database, WindowId window, std::uint64_t max_size = UINT64_MAX);

  /// Call it before the window is ingested. If its new owners and modules do not all fit, it adds those whose
  /// turn it is, and the rest will go by other_owners() and other_modules().
  void admit(const Window& window);

  Id event(const EventKind& kind) override;
  Id owner(const Owner& owner) override;
  Id module(const Module& module) override;
  Interned function(Id module, const Function& function) override;
  Id find_module(const Module& module) override;
  void join(Id from, std::uint64_t start, std::uint64_t size, const Module& to,
            const Function& real) override;

  /// The entry of its module that a rare function is folded into. Pending or damaged code is its own.
  Id fold(Id function);

  void save();

 private:
  struct Found {
    Id id = 0;
    WindowId lease = 0;
  };
  /// A module that this window uses.
  struct Home {
    std::string name;
    int flags = 0;
    bool has_packs = false;            ///< Its functions may go into packs.
    bool merged = false;               ///< It is other_modules().
    std::uint64_t bytes_at_first = 0;  ///< What it used before this window.
  };

  /// The joins that earlier windows have left.
  struct Waiting {
    std::unordered_map<Id, ModuleUse> of_module;
    std::uint64_t bytes = 0;
  };

  Found find(const Owner& owner);
  Found find(const Module& module);
  Found find(Id module, const Function& function, int flags, bool has_own_name);
  Id add(const Owner& owner);
  Id add(const Module& module);
  Id add(Id module, const Function& function, int flags, std::optional<Id> name);
  Id renew(const Found& found, const char* update);
  /// Renews the module's entry or adds one, whatever room there is.
  Id enter(const Module& module, const Found& found);
  void update_hints(Id id, const Module& module);
  Allowance allowance(Id module);
  /// Saves those of the module before.
  ModulePacks& packs_of(Id module);
  void save_packs();
  /// Gives each unnamed function in the module's packs a row of its own, which a join can then take.
  void unpack_unnamed(Id module);
  /// Whether there is room for more joins of the module that may take several windows to finish.
  bool may_wait(Id module);
  void mark_over_share(Id module);
  Id folded_entry(Id module, const std::string& name, bool named);

  Database* database_;
  WindowId window_;
  WindowId lease_;
  std::uint64_t max_size_;
  DictionaryUse use_;
  bool full_ = false;  ///< No more owners or modules of users are added.
  std::optional<Waiting> waiting_;
  std::optional<ModulePacks> packs_;
  std::unordered_set<Id> unpacked_;  ///< The modules that have no packs of unnamed functions.
  std::unordered_map<Id, Home> homes_;
  /// What has been looked for in the modules that this window added. They can hold nothing else.
  std::unordered_map<Id, std::unordered_set<std::uint64_t>> starts_in_new_modules_;
  std::unordered_map<Id, Id> folds_;          ///< By function.
  std::unordered_map<Id, Id> folds_of_code_;  ///< By module_code(); 0 for a pending module.
};

/// The bytes that owners and modules may take of a size limit.
std::uint64_t other_share(std::uint64_t max_size);

}  // namespace pmc::store
