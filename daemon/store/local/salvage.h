// SPDX-License-Identifier: GPL-2.0-or-later
// Reading what is left of a damaged database, without changing it.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/local/database.h"

namespace pmc::store {

/// Opens a database and its log for reading, with no locks and no shared memory, so nobody may be writing to
/// it. It may be shorter than its header says, and a page that is cut short counts as missing.
std::unique_ptr<Database> open_unlocked(const std::string& path);

/// As open_unlocked(), for a database that has lost its first page, which says where each table begins. They
/// are taken to begin where those of a new store of that format do.
std::unique_ptr<Database> open_with_new_schema(const std::string& path, std::int64_t format);

/// Two queries for the rows whose first column lies between their two parameters, in the order of that column
/// and in the reverse order.
struct RangeQueries {
  const char* ascending;
  const char* descending;
};

/// Calls `use` for the rows from `first` to `last` that can be read. One damaged page hides only the rows in
/// it and below it. The rows come in order if there is no damage. Returns whether there was none.
bool for_each_readable_row(Database& database, const RangeQueries& queries, std::int64_t first,
                           std::int64_t last, const std::function<void(const Statement&)>& use);

}  // namespace pmc::store
