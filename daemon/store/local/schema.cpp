// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/schema.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/os/file.h"
#include "store/local/dictionary_use.h"
#include "store/local/folder.h"
#include "store/local/readable_rows.h"
#include "store/local/salvage.h"
#include "store/local/tables.h"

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
)";

/// -1 if there is no such file.
std::int64_t size_of_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_size : -1;
}

void check_application(const std::string& path, std::int64_t application, std::int64_t version) {
  if (application != kApplicationId) {
    throw Error(path + " is another program's database", "choose another folder");
  }
  if (version > kFormatVersion) {
    throw Error(fmt::format("{} has format {}, from a newer version, and this one reads up to {}", path,
                            version, kFormatVersion),
                "upgrade pmcsample, or choose another folder");
  }
}

/// Returns whether the tables have been made.
bool check_format(Database& database) {
  const std::int64_t application = database.number("PRAGMA application_id").value_or(0);
  const std::int64_t version = format_of(database);
  const bool empty = database.number("SELECT count(*) FROM sqlite_master") == 0;
  if (application == 0 && version == 0 && empty) return false;
  check_application(database.path(), application, version);
  return true;
}

/// Looks at the main file alone, since opening a database in earnest writes to its log files.
void refuse_if_foreign(const std::string& path) {
  constexpr std::int64_t kSmallestPage = 512;
  const std::int64_t size = size_of_file(path);
  if (size <= 0) return;
  // SQLite would take a single byte for an empty database, and write over it.
  if (size < kSmallestPage) throw damaged_database(path);
  try {
    Database lone(path, "mode=ro&immutable=1");
    check_format(lone);
  } catch (const Damaged&) {
    return;  // Its log may hold the rest. If not, the real opening says so.
  }
  // SQLite would fill up a last page that is cut short with zeros.
  if (size % kPageSize != 0 && file_bytes(path + "-wal") == 0) throw damaged_database(path);
}

/// A big-endian field of the header that SQLite documents for programs that identify files.
std::int64_t header_field(std::string_view header, std::size_t offset) {
  std::uint32_t value = 0;
  for (const char byte : header.substr(offset, sizeof value))
    value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

/// Whether the tables are where a new store has them. Those of a store that somebody has vacuumed are not,
/// and reading one for another would give wrong names.
bool has_usual_layout(Database& database) {
  try {
    database.number("SELECT 1 FROM markers");
    Statement details = database.query("SELECT detail FROM details");
    if (details.step()) decode_detail(details.bytes(0), Depth::groups);
    return true;
  } catch (const Damaged&) {
    return false;
  }
}

/// In a store of format 1, that table's page is another table's, whose rows begin with NULL for their ID.
bool has_format_2(Database& database) {
  try {
    Statement row = database.query("SELECT function_bytes FROM dictionary");
    return row.step() && row.is_number(0);
  } catch (const Damaged&) {
    return false;
  }
}

void begin_reading(Database& database) {
  database.run_script("PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY; BEGIN");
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

/// Within a transaction. It rewrites no window and no function. Format 3 has the tables of format 2.
void upgrade(Database& database) {
  if (format_of(database) < 2) {
    database.run_script(kChangesOfFormat2);
    count_dictionaries(database);
  }
  database.run_script(fmt::format("PRAGMA user_version = {}", kFormatVersion));
}

std::unique_ptr<Database> open_read_only(const std::string& path) {
  if (size_of_file(path + "-shm") >= 0 && size_of_file(path + "-wal") >= 0) {
    return std::make_unique<Database>(path, "mode=ro");
  }
  // A writer always leaves both of those files, so this is a copy, and nothing writes to it.
  return open_unlocked(path);
}

}  // namespace

std::int64_t format_of(Database& database) {
  return database.number("PRAGMA user_version").value_or(0);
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

void create_tables(Database& database, std::int64_t format) {
  database.run_script(
      fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = 1", kTables, kApplicationId));
  if (format > 1) upgrade(database);
}

bool was_a_store(const std::string& path) {
  constexpr std::string_view kMagic("SQLite format 3\0", 16);
  constexpr std::size_t kVersionOffset = 60;
  constexpr std::size_t kApplicationOffset = 68;
  constexpr std::size_t kHeaderSize = 72;
  const std::string header = Database(path, "mode=ro&immutable=1").first_bytes(kHeaderSize);
  if (header.size() < kHeaderSize)
    return !header.empty() && kMagic.starts_with(header.substr(0, kMagic.size()));
  const bool is_database = header.starts_with(kMagic);
  const std::int64_t application = header_field(header, kApplicationOffset);
  if (application != kApplicationId) {
    const auto database = open_with_new_schema(path, 1);
    const auto described = [](const StoredRun& stored) { return !is_lost(stored.run); };
    if (std::ranges::any_of(readable_runs(*database), described)) return true;
    // A store that has never had a run holds no checksum that could prove it ours.
    if (!is_database) return !database->met_damage() && has_usual_layout(*database);
  }
  check_application(path, application, header_field(header, kVersionOffset));
  return true;
}

std::unique_ptr<Database> open_damaged(const std::string& path) {
  try {
    auto database = open_unlocked(path);
    begin_reading(*database);
    if (check_format(*database)) return database;
  } catch (const Damaged&) {
    if (!was_a_store(path)) throw;
  }
  auto database = open_with_new_schema(path, 2);
  if (!has_format_2(*database)) database = open_with_new_schema(path, 1);
  begin_reading(*database);
  if (!has_usual_layout(*database)) throw damaged_database(path);
  database->note_damage();
  return database;
}

std::unique_ptr<Database> open_for_writing(const std::string& dir) {
  make_folders(dir);
  const std::string path = database_path(dir);
  claim_database(dir);
  refuse_if_foreign(path);
  auto database = std::make_unique<Database>(path, "mode=rwc");
  database->keep_log_files();
  const bool made = check_format(*database);
  database->limit_growth();
  // Debian's SQLite overwrites what is deleted, which would take log space when there is least.
  database->run_script(
      fmt::format("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY; {}"
                  "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 0",
                  made ? "" : "PRAGMA auto_vacuum = INCREMENTAL;"));
  if (made && format_of(*database) == kFormatVersion) return database;
  database->run_script("BEGIN IMMEDIATE");
  if (!made) create_tables(*database, 1);
  upgrade(*database);
  database->run_script("COMMIT");
  database->truncate_log();
  return database;
}

std::unique_ptr<Database> open_temporary() {
  auto database = std::make_unique<Database>("", "mode=rwc");
  database->run_script(fmt::format(
      "PRAGMA cache_size = -512; PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; {}", kTables));
  upgrade(*database);
  return database;
}

std::unique_ptr<Database> open_for_reading(const std::string& dir, bool locked) {
  const std::string path = database_path(dir);
  const auto no_store = [&] {
    return NoStore("there is no store in " + dir,
                   "name the folder of pmcd or of pmcctl record -o with --dir");
  };
  if (faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) throw no_store();
    throw Error("cannot read " + path + ": " + os::error_text(errno),
                "run as root, or as a member of the folder's group");
  }
  try {
    refuse_if_foreign(path);
    auto database = locked ? open_read_only(path) : open_unlocked(path);
    database->keep_log_files();
    begin_reading(*database);
    if (!check_format(*database)) throw no_store();
    return database;
  } catch (const Damaged&) {
    if (!was_a_store(path)) throw;
  }
  auto database = open_damaged(path);
  database->note_damage();
  return database;
}

}  // namespace pmc::store
