// SPDX-License-Identifier: GPL-2.0-or-later
// The names that windows refer to by ID.
//
// Each entry has a lease: no window with a higher ID refers to it. So it can go once the oldest
// window is past its lease, with no need to read any window.
#pragma once

#include "store/codec/ingest.h"
#include "store/local/database.h"

namespace pmc::store {

// These throw Damaged if there is no such entry.
EventKind read_event(Database& database, Id id);
Owner read_owner(Database& database, Id id);
Module read_module(Database& database, Id id);
StoredFunction read_function(Database& database, Id id);

/// For one window, within the transaction that writes it.
class DatabaseInterner : public Interner {
 public:
  DatabaseInterner(Database& database, WindowId window);

  Id event(const EventKind& kind) override;
  Id owner(const Owner& owner) override;
  Id module(const Module& module) override;
  Id function(Id module, const Function& function) override;
  void name_late(Id module, const Function& function) override;
  /// The entry that a module's rare functions are folded into.
  Id rare_functions(Id module, bool named);

 private:
  Id function(Id module, const Function& function, int flags);
  /// Takes a query for an entry's ID and lease. Returns 0 if it finds none.
  Id renew(Statement found, const char* update);

  Database* database_;
  WindowId window_;
  WindowId lease_;
};

/// Deletes the entries that no window refers to any more.
void sweep_dictionaries(Database& database);

}  // namespace pmc::store
