// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/schema.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/os/file.h"
#include "store/local/dictionary_use.h"
#include "store/local/folder.h"

namespace pmc::store {
namespace {

constexpr std::int64_t kApplicationId = 0x504D4353;  // "PMCS"

// docs/internals/store-format.md explains each column.
constexpr const char* kTables = R"(
CREATE TABLE clock (slip INTEGER NOT NULL);
INSERT INTO clock VALUES (0);
CREATE TABLE runs (id INTEGER PRIMARY KEY, ended INTEGER, description BLOB NOT NULL);
CREATE TABLE hours (id INTEGER PRIMARY KEY, last INTEGER NOT NULL, run INTEGER NOT NULL,
  since INTEGER NOT NULL, until INTEGER NOT NULL, summary BLOB);
CREATE TABLE windows (id INTEGER PRIMARY KEY AUTOINCREMENT, last INTEGER NOT NULL, level INTEGER NOT NULL,
  since INTEGER NOT NULL, until INTEGER NOT NULL, steady INTEGER NOT NULL, size INTEGER NOT NULL,
  summary BLOB NOT NULL);
CREATE INDEX windows_by_age ON windows (level, steady, size);
CREATE TABLE details (id INTEGER PRIMARY KEY, detail BLOB NOT NULL);
CREATE TABLE markers (window_id INTEGER NOT NULL, place INTEGER NOT NULL, time INTEGER NOT NULL,
  name TEXT NOT NULL, value, pid INTEGER NOT NULL, uid INTEGER NOT NULL, trusted INTEGER NOT NULL,
  PRIMARY KEY (window_id, place)) WITHOUT ROWID;
CREATE INDEX markers_by_name ON markers (name) WHERE trusted;
CREATE TABLE events (id INTEGER PRIMARY KEY, name TEXT NOT NULL, meaning TEXT NOT NULL, unit INTEGER NOT NULL,
  period INTEGER NOT NULL, frequency INTEGER NOT NULL, precise INTEGER NOT NULL);
CREATE TABLE owners (id INTEGER PRIMARY KEY, lease INTEGER NOT NULL, process TEXT NOT NULL,
  container TEXT NOT NULL, cgroup TEXT NOT NULL);
CREATE INDEX owners_by_name ON owners (process, container);
CREATE TABLE modules (id INTEGER PRIMARY KEY, lease INTEGER NOT NULL, kind INTEGER NOT NULL,
  identity TEXT NOT NULL, name TEXT NOT NULL, path TEXT NOT NULL, unnamed_reason TEXT NOT NULL);
CREATE INDEX modules_by_identity ON modules (identity);
CREATE TABLE functions (id INTEGER PRIMARY KEY, lease INTEGER NOT NULL, module INTEGER NOT NULL,
  start INTEGER NOT NULL, size INTEGER NOT NULL, flags INTEGER NOT NULL, name TEXT NOT NULL);
CREATE INDEX functions_by_start ON functions (module, start);
)";

// A new store is made in format 1 and then upgraded, so that each table has the same root page in all stores.
constexpr const char* kChangesOfFormat2 = R"(
CREATE TABLE IF NOT EXISTS age (now INTEGER NOT NULL, last_dated INTEGER NOT NULL);
DROP INDEX owners_by_name;
DROP INDEX modules_by_identity;
ALTER TABLE owners ADD hash INTEGER NOT NULL DEFAULT 0;
ALTER TABLE modules ADD hash INTEGER NOT NULL DEFAULT 0;
ALTER TABLE modules ADD flags INTEGER NOT NULL DEFAULT 0;
ALTER TABLE modules ADD function_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE modules ADD bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE functions ADD name_id INTEGER;
ALTER TABLE functions ADD since INTEGER;
CREATE INDEX owners_by_hash ON owners (hash);
CREATE INDEX modules_by_hash ON modules (hash);
CREATE TABLE names (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, uses INTEGER NOT NULL, name TEXT NOT NULL);
CREATE INDEX names_by_hash ON names (hash);
CREATE TABLE joins (function INTEGER PRIMARY KEY, target INTEGER NOT NULL, shift INTEGER NOT NULL,
  from_code INTEGER NOT NULL, to_code INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL);
CREATE TABLE dictionary (function_bytes INTEGER NOT NULL, other_bytes INTEGER NOT NULL);
PRAGMA user_version = 2;
)";

/// -1 if there is no such file.
std::int64_t size_of_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_size : -1;
}

/// Returns whether the tables have been made.
bool check_format(Database& database) {
  const std::int64_t application = database.number("PRAGMA application_id").value_or(0);
  const std::int64_t version = format_of(database);
  if (application == 0 && version == 0 && database.number("SELECT count(*) FROM sqlite_master") == 0) {
    return false;
  }
  if (application != kApplicationId) {
    throw Error(database.path() + " is another program's database", "choose another folder");
  }
  if (version > kFormatVersion) {
    throw Error(fmt::format("{} has format {}, from a newer version, and this one reads up to {}",
                            database.path(), version, kFormatVersion),
                "upgrade pmcsample, or choose another folder");
  }
  return true;
}

/// Looks at the main file alone, since opening a database in earnest writes to its log files.
void refuse_if_foreign(const std::string& path) {
  constexpr std::int64_t kSmallestPage = 512;
  const std::int64_t size = size_of_file(path);
  if (size <= 0) return;
  // SQLite would take a single byte for an empty database, and write over it.
  if (size < kSmallestPage) {
    throw Damaged(path + " is damaged, or is no store", "restore it from a copy, or move it away");
  }
  try {
    Database lone(path, "mode=ro&immutable=1");
    check_format(lone);
  } catch (const Damaged&) {
    return;  // Its log may hold the rest. If not, the real opening says so.
  }
}

void make_folders(const std::string& dir) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = dir.find('/', end + 1);
    const std::string part = dir.substr(0, end);
    if (size_of_file(part) < 0 && mkdir(part.c_str(), 0777) != 0 && errno != EEXIST) {
      throw Error("cannot create " + part + ": " + os::error_text(errno), "choose another folder");
    }
  }
}

std::unique_ptr<Database> open_read_only(const std::string& path) {
  if (size_of_file(path + "-shm") >= 0 && size_of_file(path + "-wal") >= 0) {
    return std::make_unique<Database>(path, "mode=ro");
  }
  // A writer always leaves both of those files, so this is a copy, and nothing writes to it.
  if (file_bytes(path + "-wal") == 0) return std::make_unique<Database>(path, "mode=ro&immutable=1");
  auto database = std::make_unique<Database>(path, "mode=ro&vfs=unix-none");
  database->run_script("PRAGMA locking_mode = EXCLUSIVE");  // Keeps the log's index in memory.
  return database;
}

}  // namespace

std::int64_t format_of(Database& database) {
  return database.number("PRAGMA user_version").value_or(0);
}

void upgrade_to_format_2(Database& database) {
  database.run_script(kChangesOfFormat2);
  count_dictionaries(database);
}

std::string database_path(const std::string& dir) {
  return dir + (dir.ends_with('/') ? "" : "/") + "store.db";
}

std::uint64_t file_bytes(const std::string& path) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(0, size_of_file(path)));
}

std::uint64_t database_bytes(const std::string& dir) {
  const std::string path = database_path(dir);
  return file_bytes(path) + file_bytes(path + "-wal") + file_bytes(path + "-shm");
}

std::unique_ptr<Database> open_for_writing(const std::string& dir) {
  make_folders(dir);
  const std::string path = database_path(dir);
  claim_database(dir);
  refuse_if_foreign(path);
  auto database = std::make_unique<Database>(path, "mode=rwc");
  database->keep_log_files();
  const bool made = check_format(*database);
  // Debian's SQLite overwrites what is deleted, which would take log space when there is least.
  database->run_script(
      fmt::format("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY; {}"
                  "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 0",
                  made ? "" : "PRAGMA auto_vacuum = INCREMENTAL;"));
  if (made && format_of(*database) == kFormatVersion) return database;
  database->run_script("BEGIN IMMEDIATE");
  if (!made) database->run_script(fmt::format("{} PRAGMA application_id = {}", kTables, kApplicationId));
  upgrade_to_format_2(*database);
  database->run_script("COMMIT");
  database->truncate_log();
  return database;
}

std::unique_ptr<Database> open_temporary() {
  auto database = std::make_unique<Database>("", "mode=rwc");
  database->run_script(fmt::format(
      "PRAGMA cache_size = -512; PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; {}", kTables));
  upgrade_to_format_2(*database);
  return database;
}

std::unique_ptr<Database> open_for_reading(const std::string& dir) {
  const std::string path = database_path(dir);
  const auto no_store = [&] {
    return Error("there is no store in " + dir, "name the folder of pmcd or of pmcctl record -o with --dir");
  };
  if (faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) throw no_store();
    throw Error("cannot read " + path + ": " + os::error_text(errno),
                "run as root, or as a member of the folder's group");
  }
  refuse_if_foreign(path);
  auto database = open_read_only(path);
  database->keep_log_files();
  database->run_script("PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY; BEGIN");
  if (!check_format(*database)) throw no_store();
  return database;
}

}  // namespace pmc::store
