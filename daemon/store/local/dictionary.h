// SPDX-License-Identifier: GPL-2.0-or-later
// The names that windows refer to by ID.
//
// Each entry has a lease: no window with a higher ID refers to it. So it can go once the oldest
// window is past its lease, with no need to read any window.
#pragma once

#include <string>

#include "store/contents.h"
#include "store/local/database.h"

namespace pmc::store {

/// Whom samples are charged to, in the terms that outlive a process.
struct Owner {
  std::string process;
  std::string container;
  std::string cgroup;
};

struct StoredFunction {
  Function function;    ///< Its `module` is an ID.
  bool folded = false;  ///< It stands for the rare functions of its module.
};

// These throw Damaged if there is no such entry.
EventKind read_event(Database& database, Id id);
Owner read_owner(Database& database, Id id);
Module read_module(Database& database, Id id);
StoredFunction read_function(Database& database, Id id);

/// Finds or adds the entries that one window needs, within the transaction that writes it.
class Interner {
 public:
  Interner(Database& database, WindowId window);

  Id event(const EventKind& kind);
  Id owner(const Task& task);
  Id module(const Module& module);
  Id function(Id module, const Function& function);
  /// Names the entry that has the function's place and no name, in every window that refers to it.
  void name_late(Id module, const Function& function);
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
