// SPDX-License-Identifier: GPL-2.0-or-later
// Opening a store's database, and the tables in it.
#pragma once

#include <memory>
#include <string>

#include "store/local/database.h"

namespace pmc::store {

/// Goes up only for a change that an older reader would misread.
inline constexpr std::int64_t kFormatVersion = 3;

/// The format of an open store.
std::int64_t format_of(Database& database);

/// The folder has no database, or an empty one.
class NoStore : public Error {
 public:
  using Error::Error;
};

std::string database_path(const std::string& dir);
/// 0 if there is no such file.
std::uint64_t file_bytes(const std::string& path);
/// The size of the database in `dir`, with its log and the log's index.
std::uint64_t database_bytes(const std::string& dir);

/// Creates the folder and the tables, or upgrades them. Throws Error, and leaves a newer store untouched.
std::unique_ptr<Database> open_for_writing(const std::string& dir);

/// An empty database that ends when it is closed, and cannot undo a transaction. Throws Error.
std::unique_ptr<Database> open_temporary();

/// Gives an empty database all that a new store of that format has.
void create_tables(Database& database, std::int64_t format);

/// Whether a file that SQLite finds damaged was a store, as far as what is left of it can prove. Throws Error
/// if it was a newer store or another program's database.
bool was_a_store(const std::string& path);

/// Needs no write access. Everything that is read from the result comes from one moment, if it is `locked` or
/// nobody writes to it. A damaged store is opened as by open_damaged(). Throws Error.
std::unique_ptr<Database> open_for_reading(const std::string& dir, bool locked = true);

/// Opens a store's database that nobody writes to, even if it is truncated or has lost its first page.
/// Throws Error.
std::unique_ptr<Database> open_damaged(const std::string& path);

}  // namespace pmc::store
