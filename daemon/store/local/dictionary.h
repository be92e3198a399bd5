// SPDX-License-Identifier: GPL-2.0-or-later
// Reading the names that windows refer to by ID.
//
// Each entry has a lease: no window with a higher ID refers to it. So it can go once the oldest
// window is past its lease, with no need to read any window.
#pragma once

#include <deque>

#include "store/codec/function_pack.h"
#include "store/local/database.h"
#include "store/local/schema.h"

namespace pmc::store {

/// A search tries the latest so many entries with one hash or start, since a user can make any number of
/// them. One that it misses is stored again.
inline constexpr int kMostCandidates = 32;

// These throw Damaged if there is no such entry. `format` is the store's.
EventKind read_event(Database& database, Id id);
Owner read_owner(Database& database, Id id, std::int64_t format = kFormatVersion);
Module read_module(Database& database, Id id, std::int64_t format = kFormatVersion);
/// What stands for a function in a summary.
Id read_module_code(Database& database, Id function);

/// A module just as the sampler described it, and its flags.
std::pair<Module, int> read_stored_module(Database& database, Id id, std::int64_t format = kFormatVersion);

/// A query asks for many functions, mostly in the order of their IDs, so this keeps its place in the table.
/// A database has at most one, and is not written while it does.
class FunctionReader {
 public:
  FunctionReader(Database& database, std::int64_t format) : database_(&database), format_(format) {}

  /// Throws Damaged.
  StoredFunction read(Id id);

 private:
  bool advance_to(Id id);

  Database* database_;
  std::int64_t format_;
  std::optional<Statement> rows_;  ///< At the first row that is not before `asked_`.
  Id asked_ = 0;
  std::deque<FunctionPack> packs_;  ///< Those that were read last, the latest first.
};

}  // namespace pmc::store
