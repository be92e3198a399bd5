// SPDX-License-Identifier: GPL-2.0-or-later
// Noticing what others do to the files of an open database. SQLite itself goes on writing to a file that has
// been deleted, moved or overwritten.
#pragma once

#include <sys/stat.h>

#include <memory>
#include <string>

#include "base/os/fd.h"
#include "store/local/database.h"

namespace pmc::store {

/// While one exists, the process survives the SIGBUS of touching a log's index that somebody has truncated.
class DatabaseFiles : NonCopyable {
 public:
  /// The database must have been read since it was opened, so that its log exists.
  explicit DatabaseFiles(const Database& database);
  ~DatabaseFiles();

  /// Takes the files' present sizes and times as our own doing.
  void note_own_writes();
  /// What others have done since then, as "PATH was deleted". Empty if nothing.
  [[nodiscard]] std::string change() const;

  /// Closes the database so that its file, wherever that is now, has all that was committed, and so that no
  /// other file is left with its log.
  void close(std::unique_ptr<Database> database);

 private:
  struct File {
    explicit File(std::string at);
    [[nodiscard]] struct stat status() const;
    [[nodiscard]] bool is_at(const std::string& other) const;
    [[nodiscard]] bool in_place() const { return is_at(path); }
    [[nodiscard]] bool was_truncated() const { return status().st_size < seen.st_size; }
    [[nodiscard]] bool was_written() const;
    /// A path that leads to it wherever it is, even once it is deleted.
    [[nodiscard]] std::string handle_path() const;
    /// Empty if it is deleted.
    [[nodiscard]] std::string present_path() const;

    std::string path;
    os::Fd handle;  ///< Opened with O_PATH, since closing any other kind would drop SQLite's locks.
    struct stat seen {};
  };

  File main_;
  File log_;
  File index_;
  bool exact_times_;  ///< A filesystem that others share may change a file's time long after our write.
};

}  // namespace pmc::store
