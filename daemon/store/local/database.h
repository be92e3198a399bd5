// SPDX-License-Identifier: GPL-2.0-or-later
// As much of SQLite as the store needs.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <variant>

#include "store/contents.h"

struct sqlite3;
struct sqlite3_stmt;

namespace pmc::store {

/// The disk takes no writes.
class DiskFailure : public Error {
 public:
  DiskFailure(const std::string& cause, const std::string& remedy, const char* gap_reason)
      : Error(cause, remedy), gap_reason_(gap_reason) {}
  /// The reason of the gap that it leaves in the history.
  [[nodiscard]] const char* gap_reason() const { return gap_reason_; }

 private:
  const char* gap_reason_;
};

/// The disk, or the user's quota, has no room.
class DiskFull : public DiskFailure {
 public:
  using DiskFailure::DiskFailure;
};

/// Throws DiskFull or DiskFailure if the errno value `error` tells of the disk that holds `path`.
void throw_if_disk_failed(const std::string& path, int error);

/// Says that the file at `path` is damaged or is no store.
Damaged damaged_database(const std::string& path);

inline constexpr std::size_t kPageSize = 4096;

/// Binds as a blob, where a string binds as text.
struct Blob {
  std::string_view bytes;
};

class Database;

/// A statement that is being run. What it returns is valid until its next step.
class Statement {
 public:
  Statement(Database& database, sqlite3_stmt* statement) : database_(&database), statement_(statement) {}
  Statement(Statement&& other) noexcept
      : database_(other.database_), statement_(std::exchange(other.statement_, nullptr)) {}
  Statement& operator=(Statement&&) = delete;
  ~Statement();

  void bind(int place, std::int64_t value);
  void bind(int place, std::string_view text);
  void bind(int place, Blob blob);
  void bind(int place, std::monostate null);

  /// Moves to the next row, if there is one.
  bool step();
  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] bool is_number(int column) const;
  [[nodiscard]] std::int64_t number(int column) const;
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] std::string text(int column) const { return std::string(bytes(column)); }

 private:
  Database* database_;
  sqlite3_stmt* statement_;
};

/// Failures are thrown as DiskFailure, Damaged or Error.
class Database : NonCopyable {
 public:
  /// `parameters` are those of an SQLite URI, such as "mode=ro".
  Database(std::string path, const std::string& parameters);
  ~Database();

  /// `sql` is a literal: its address is the key to its compiled form, so it cannot run inside itself.
  template <typename... Values>
  Statement query(const char* sql, const Values&... values) {
    Statement statement(*this, compiled(sql));
    [[maybe_unused]] int place = 0;
    (statement.bind(++place, bindable(values)), ...);
    return statement;
  }

  /// Runs a statement to its end, and returns how many rows it changed.
  template <typename... Values>
  std::int64_t run(const char* sql, const Values&... values) {
    Statement statement = query(sql, values...);
    while (statement.step()) {
    }
    return changes();
  }

  /// The first value of a query's result, unless it has none or that is NULL.
  template <typename... Values>
  std::optional<std::int64_t> number(const char* sql, const Values&... values) {
    Statement statement = query(sql, values...);
    if (!statement.step() || statement.is_null(0)) return std::nullopt;
    return statement.number(0);
  }

  void run_script(const std::string& sql);
  [[nodiscard]] std::int64_t last_id() const;
  /// Leaves the log files in place on closing: a reader without write access cannot make them.
  void keep_log_files();
  /// Copies the log into the database and empties it, unless a reader is using it.
  void truncate_log();
  /// As truncate_log(), but it works on a damaged database too. Returns whether the database's file now holds
  /// all that the log did.
  bool checkpoint() noexcept;
  /// Keeps closing from copying the log into the database.
  void skip_final_checkpoint();
  /// Makes the next statement read from the file, where it would miss damage by reading cached pages.
  void drop_cache();
  /// Lets the file grow by no more than one transaction can need. Moving a damaged page, SQLite would follow
  /// its pointer and extend the file by terabytes.
  void limit_growth();
  /// The first bytes of the file. Reading them through a descriptor of our own would drop SQLite's locks.
  std::string first_bytes(std::size_t most);
  /// The bytes of a database that is in memory.
  std::string serialize();
  /// Ends any open transaction.
  void roll_back() noexcept;

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The path with its links resolved. The log's files are beside that.
  [[nodiscard]] std::string real_path() const;
  [[nodiscard]] bool met_damage() const { return met_damage_; }
  void note_damage() { met_damage_ = true; }
  [[noreturn]] void fail(int code);

 private:
  template <typename Value>
  static decltype(auto) bindable(const Value& value) {
    if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      return static_cast<std::int64_t>(value);
    } else {
      return (value);
    }
  }

  sqlite3_stmt* compiled(const char* sql);
  [[nodiscard]] std::int64_t changes() const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
  bool met_damage_ = false;
};

}  // namespace pmc::store
