// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/database.h"

#include <fmt/core.h>
#include <sqlite3.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>

#include "base/os/file.h"

namespace pmc::store {
namespace {

constexpr int kBusyMilliseconds = 5000;

std::string file_uri(const std::string& path, const std::string& parameters) {
  std::string uri = path.starts_with('/') ? "file://" : "file:";
  for (const char c : path) {
    uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02x}", int{c}) : std::string(1, c);
  }
  return uri + "?" + parameters;
}

/// SQLite takes a null pointer for NULL, even with a length of 0.
const char* never_null(std::string_view bytes) {
  return bytes.empty() ? "" : bytes.data();
}

}  // namespace

void throw_if_disk_failed(const std::string& path, int error) {
  const std::string disk = "the disk that holds " + path;
  switch (error) {
    case ENOSPC:
      throw DiskFull(disk + " is full", "free some space on it", "the disk was full");
    case EDQUOT:
      throw DiskFull("the quota on " + disk + " is used up", "raise it, or free some space",
                     "the disk quota was used up");
    case EROFS:
      throw DiskFailure(disk + " is read-only", "see dmesg for the cause, and mount it for writing",
                        "the disk was read-only");
    case EIO:
    case ENXIO:
    case ENODEV:
    case ESTALE:
    case ENOTCONN:
    case EUCLEAN:
      throw DiskFailure(disk + " fails: " + os::error_text(error), "see dmesg for the cause",
                        "the disk failed");
    default:
      return;
  }
}

Damaged damaged_database(const std::string& path) {
  return {path + " is damaged, or is no store", "restore it from a copy, or move it away"};
}

Statement::~Statement() {
  sqlite3_reset(statement_);
}

void Statement::bind(int place, std::int64_t value) {
  sqlite3_bind_int64(statement_, place, value);
}

void Statement::bind(int place, std::string_view text) {
  const int code =
      sqlite3_bind_text64(statement_, place, never_null(text), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  if (code != SQLITE_OK) database_->fail(code);
}

void Statement::bind(int place, Blob blob) {
  const int code =
      sqlite3_bind_blob64(statement_, place, never_null(blob.bytes), blob.bytes.size(), SQLITE_TRANSIENT);
  if (code != SQLITE_OK) database_->fail(code);
}

void Statement::bind(int place, std::monostate /*null*/) {
  sqlite3_bind_null(statement_, place);
}

bool Statement::step() {
  errno = 0;
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_->fail(code);
  return code == SQLITE_ROW;
}

bool Statement::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

bool Statement::is_number(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_INTEGER;
}

std::int64_t Statement::number(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Statement::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(std::string path, const std::string& parameters)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
  // Statistics would take a lock for each allocation.
  [[maybe_unused]] static const int kConfigured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(file_uri(path_, parameters).c_str(), &handle, kFlags, nullptr);
  handle_.reset(handle);
  if (code != SQLITE_OK) fail(code);
  sqlite3_busy_timeout(handle, kBusyMilliseconds);
  // A store may come from anyone, and its schema is code.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  // Without this, a page of garbage whose first byte happens to be valid can pass for rows.
  run_script("PRAGMA cell_size_check = ON");
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
}

sqlite3_stmt* Database::compiled(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    const int code = sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr);
    if (code != SQLITE_OK) fail(code);
  }
  return statement;
}

void Database::run_script(const std::string& sql) {
  errno = 0;
  const int code = sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) fail(code);
}

std::int64_t Database::last_id() const {
  return sqlite3_last_insert_rowid(handle_.get());
}

std::int64_t Database::changes() const {
  return sqlite3_changes(handle_.get());
}

void Database::keep_log_files() {
  int keep = 1;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
}

void Database::truncate_log() {
  sqlite3_busy_timeout(handle_.get(), 0);
  const int code = sqlite3_exec(handle_.get(), "PRAGMA wal_checkpoint(TRUNCATE)", nullptr, nullptr, nullptr);
  sqlite3_busy_timeout(handle_.get(), kBusyMilliseconds);
  if (code != SQLITE_OK) fail(code);
}

bool Database::checkpoint() noexcept {
  int frames = -1;
  int copied = -1;
  sqlite3_busy_timeout(handle_.get(), 0);
  const int code =
      sqlite3_wal_checkpoint_v2(handle_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE, &frames, &copied);
  sqlite3_busy_timeout(handle_.get(), kBusyMilliseconds);
  return code == SQLITE_OK || (code == SQLITE_BUSY && frames >= 0 && copied == frames);
}

void Database::skip_final_checkpoint() {
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

void Database::drop_cache() {
  sqlite3_db_release_memory(handle_.get());
}

void Database::limit_growth() {
  constexpr std::int64_t kMostNewPages = (1U << 30U) / kPageSize;
  run_script(
      fmt::format("PRAGMA max_page_count = {}", number("PRAGMA page_count").value_or(0) + kMostNewPages));
}

std::string Database::first_bytes(std::size_t most) {
  sqlite3_file* file = nullptr;
  sqlite3_int64 size = 0;
  sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_FILE_POINTER, &file);
  if (file == nullptr || file->pMethods == nullptr || file->pMethods->xFileSize(file, &size) != SQLITE_OK)
    return "";
  std::string bytes(std::min(most, static_cast<std::size_t>(size)), '\0');
  const int code = file->pMethods->xRead(file, bytes.data(), static_cast<int>(bytes.size()), 0);
  return code == SQLITE_OK ? bytes : "";
}

std::string Database::serialize() {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(handle_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), bytes.get() + size};
}

std::string Database::real_path() const {
  return sqlite3_db_filename(handle_.get(), "main");
}

void Database::roll_back() noexcept {
  if (sqlite3_get_autocommit(handle_.get()) == 0) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

void Database::fail(int code) {
  // SQLite does not keep the errno of a commit that fails, and that is when the log is written.
  int error = code == SQLITE_IOERR || code == SQLITE_FULL ? errno : 0;
  if (code == SQLITE_CANTOPEN) error = sqlite3_system_errno(handle_.get());
  struct statvfs disk {};
  statvfs(path_.c_str(), &disk);
  const bool past_growth_limit = code == SQLITE_FULL && error != ENOSPC && disk.f_bavail > 0;
  // Our statements break a constraint only where the tables contradict one another.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_CONSTRAINT || past_growth_limit) {
    met_damage_ = true;
    throw damaged_database(path_);
  }
  if (code == SQLITE_FULL) error = ENOSPC;
  // SQLite falls back to reading where it cannot open a file for writing.
  if (code == SQLITE_READONLY && (disk.f_flag & ST_RDONLY) != 0) error = EROFS;
  if (code == SQLITE_NOMEM) throw std::bad_alloc();
  if (error == EMFILE)
    throw Error("cannot use " + path_ + ": too many open files", "raise ulimit -n, or give fewer stores");
  throw_if_disk_failed(path_, error);
  const std::string why = error != 0 ? os::error_text(error) : sqlite3_errmsg(handle_.get());
  throw Error("cannot use " + path_ + ": " + why, code == SQLITE_BUSY ? "close the program that has it locked"
                                                                      : "check its permissions and its disk");
}

}  // namespace pmc::store
