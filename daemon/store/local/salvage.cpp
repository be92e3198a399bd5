// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/salvage.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>

#include "store/local/schema.h"

namespace pmc::store {
namespace {

/// How many ranges of keys are tried in the search for rows that lie between damaged pages.
constexpr int kMostProbes = 64;

/// The header's count of pages. Where it is 0, SQLite goes by the size of the file.
constexpr std::size_t kPageCountOffset = 28;
constexpr std::size_t kPageCountSize = 4;

/// The first page of a database that has a new store's tables at a new store's pages, and no indexes.
std::string make_first_page(std::int64_t format) {
  Database model("model", "mode=memory");
  model.run_script("PRAGMA auto_vacuum = INCREMENTAL");
  create_tables(model, format);
  Database blank("blank", "mode=memory");
  blank.run_script("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA writable_schema = ON");
  // An index without SQL belongs to a constraint of its table.
  for (Statement rows = model.query("SELECT type, name, tbl_name, rootpage, sql FROM sqlite_master "
                                    "WHERE type = 'table' OR sql IS NULL");
       rows.step();) {
    blank.run("INSERT INTO sqlite_master VALUES (?, ?, ?, ?, nullif(?, ''))", rows.bytes(0), rows.bytes(1),
              rows.bytes(2), rows.number(3), rows.bytes(4));
  }
  blank.run_script("PRAGMA user_version = " + std::to_string(format));
  return blank.serialize().substr(0, kPageSize);
}

/// A database's file as the VFS below shows it. The file of the usual VFS follows it in memory.
struct SalvagedFile {
  sqlite3_file base;
  const std::string* first_page;  ///< To be shown in place of the file's own, if any.
};

sqlite3_file* real_file(sqlite3_file* file) {
  return reinterpret_cast<sqlite3_file*>(reinterpret_cast<SalvagedFile*>(file) + 1);
}

int read_salvaged(sqlite3_file* file, void* buffer, int amount, sqlite3_int64 offset) {
  auto* bytes = static_cast<char*>(buffer);
  const auto size = static_cast<std::size_t>(amount);
  const auto start = static_cast<std::size_t>(offset);
  const std::string* first_page = reinterpret_cast<SalvagedFile*>(file)->first_page;
  int code = SQLITE_OK;
  if (first_page != nullptr && start + size <= kPageSize) {
    first_page->copy(bytes, size, start);
  } else {
    code = real_file(file)->pMethods->xRead(real_file(file), buffer, amount, offset);
  }
  if (code == SQLITE_IOERR_SHORT_READ) std::memset(bytes, 0, size);
  if (start == 0 && size >= kPageCountOffset + kPageCountSize)
    std::memset(bytes + kPageCountOffset, 0, kPageCountSize);
  return code;
}

constexpr sqlite3_io_methods kSalvageMethods{
    .iVersion = 1,
    .xClose = [](sqlite3_file* file) { return real_file(file)->pMethods->xClose(real_file(file)); },
    .xRead = read_salvaged,
    .xWrite = [](sqlite3_file*, const void*, int, sqlite3_int64) { return SQLITE_READONLY; },
    .xTruncate = [](sqlite3_file*, sqlite3_int64) { return SQLITE_READONLY; },
    .xSync = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xFileSize =
        [](sqlite3_file* file, sqlite3_int64* size) {
          return real_file(file)->pMethods->xFileSize(real_file(file), size);
        },
    .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xCheckReservedLock =
        [](sqlite3_file*, int* locked) {
          *locked = 0;
          return SQLITE_OK;
        },
    .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
    .xSectorSize = [](sqlite3_file*) { return static_cast<int>(kPageSize); },
    .xDeviceCharacteristics = [](sqlite3_file*) { return 0; },
};

/// None for format 0.
const std::string* new_first_page(std::int64_t format) {
  if (format == 0) return nullptr;
  static const std::array kPages{make_first_page(1), make_first_page(2)};
  static_assert(kFormatVersion == 3, "format 3 has the tables of format 2");
  return &kPages.at(format - 1);
}

int open_salvaged(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* opened_as) {
  sqlite3_vfs* usual = sqlite3_vfs_find(nullptr);
  if ((flags & SQLITE_OPEN_WAL) != 0) flags = SQLITE_OPEN_WAL | SQLITE_OPEN_READONLY;
  if ((flags & SQLITE_OPEN_MAIN_DB) == 0) return usual->xOpen(usual, name, file, flags, opened_as);
  const int code = usual->xOpen(usual, name, real_file(file), flags, opened_as);
  *reinterpret_cast<SalvagedFile*>(file) = {{code == SQLITE_OK ? &kSalvageMethods : nullptr},
                                            new_first_page(sqlite3_uri_int64(name, "new_schema", 0))};
  return code;
}

std::unique_ptr<Database> open_through_vfs(const std::string& path, const std::string& parameters) {
  static sqlite3_vfs vfs = [] {
    sqlite3_vfs copy = *sqlite3_vfs_find(nullptr);
    copy.zName = "salvage";
    copy.szOsFile += sizeof(SalvagedFile);
    copy.xOpen = open_salvaged;
    copy.xDelete = [](sqlite3_vfs*, const char*, int) { return SQLITE_OK; };
    return copy;
  }();
  [[maybe_unused]] static const int kRegistered = sqlite3_vfs_register(&vfs, 0);
  const bool has_log = file_bytes(path + "-wal") > 0;
  auto database =
      std::make_unique<Database>(path, "mode=ro&vfs=salvage" + parameters + (has_log ? "" : "&immutable=1"));
  database->skip_final_checkpoint();
  database->run_script("PRAGMA locking_mode = EXCLUSIVE");  // Keeps the log's index in memory.
  return database;
}

}  // namespace

std::unique_ptr<Database> open_unlocked(const std::string& path) {
  return open_through_vfs(path, "");
}

std::unique_ptr<Database> open_with_new_schema(const std::string& path, std::int64_t format) {
  new_first_page(format);  // Making it may throw, which it must not do inside SQLite.
  auto database = open_through_vfs(path, "&new_schema=" + std::to_string(format));
  // This allows tables that begin beyond the file's end. The file stays read-only.
  database->run_script("PRAGMA writable_schema = ON");
  return database;
}

bool for_each_readable_row(Database& database, const RangeQueries& queries, std::int64_t first,
                           std::int64_t last, const std::function<void(const Statement&)>& use) {
  // Reads inwards from one end of the range, and takes what it has read off that end.
  const auto read = [&](std::int64_t& low, std::int64_t& high, bool ascending) {
    try {
      for (Statement rows = database.query(ascending ? queries.ascending : queries.descending, low, high);
           rows.step();) {
        use(rows);
        const std::int64_t key = std::clamp(rows.number(0), first, std::min(last, INT64_MAX - 1));
        (ascending ? low : high) = ascending ? key + 1 : key - 1;
      }
      return true;
    } catch (const Damaged&) {
      return false;
    }
  };
  std::deque<std::pair<std::int64_t, std::int64_t>> unread{{first, last}};
  for (int probe = 0; probe < kMostProbes && !unread.empty(); ++probe) {
    auto [low, high] = unread.front();
    unread.pop_front();
    if (read(low, high, true)) {
      if (probe == 0) return true;
    } else if (!read(low, high, false) && low < high) {
      // Keys count up from 1, so where a range has no end, its rows are near its start.
      const std::int64_t middle = low + std::min((high - low) / 2, low / 2 + kMostProbes);
      unread.insert(unread.end(), {{low, middle}, {middle + 1, high}});
    }
  }
  return false;
}

}  // namespace pmc::store
