// SPDX-License-Identifier: GPL-2.0-or-later
// The name tables that a Symbolizer holds, within its bounds on memory and scratch space.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "code/symbolizer.h"
#include "code/tables/name_table.h"
#include "code/tables/table_budget.h"

namespace pmc::code {

struct HeldTable {
  std::shared_ptr<const symbols::NameTable> names;  ///< Null if there is no such table.
  std::string identity;
  std::uint32_t owner = 0;       ///< Of the file.
  std::size_t unwind_bytes = 0;  ///< The caller keeps the unwind table for as long as the names are held.
};

/// Any thread may call. The mutex is never held while a file is read or closed.
class HeldTables : NonCopyable {
 public:
  /// An idle table in a scratch file is dropped this long after its last sample.
  static constexpr Nanos kScratchLifetime = 60 * kSecond;

  explicit HeldTables(bool with_unwind_tables);

  /// Copies a worker's table into memory, or into a scratch file that no worker ever sees. Throws BadFile.
  std::shared_ptr<const symbols::NameTable> copy_in(const symbols::Bytes& table, std::string module_name);

  /// Drops other tables if need be.
  void hold(TableId id, HeldTable table);
  /// As Symbolizer::trim().
  std::vector<TableId> trim(const std::vector<FileUse>& files, Nanos now);

  HeldTable find(TableId id);
  /// Gives new names to a table, and returns whether it is still held.
  bool replace_names(TableId id, std::shared_ptr<const symbols::NameTable> names);
  void forget(TableId id);

 private:
  struct Entry {
    HeldTable table;
    FileUse use;
  };

  TableBudget present_budget();
  void enforce_budget();

  const std::uint64_t most_memory_;
  std::mutex mutex_;
  std::map<TableId, Entry> entries_;
  TableId newest_ = 0;
};

}  // namespace pmc::code
