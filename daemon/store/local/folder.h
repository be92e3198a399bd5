// SPDX-License-Identifier: GPL-2.0-or-later
// The files that lie beside a store's database. The folder may hold anybody else's too, and those
// are never counted, replaced or deleted.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pmc::store {

/// The most that a new file allows, since the folder may be one that everybody can read.
inline constexpr mode_t kFileMode = 0640;

/// The paths of the database's files and of our reports. Throws Error if there is no store.
std::vector<std::string> own_files(const std::string& dir);

/// Throws Error if the folder, or anything under one of the store's names in it, is a stranger's.
/// Otherwise, a database that is missing or empty is left empty and private.
void claim_database(const std::string& dir);

/// Nothing for a link, or for anything else that is no regular file.
std::optional<std::uint64_t> regular_file_size(const std::string& path);

/// The daemon starts a new log at this size, so a larger one is somebody else's.
inline constexpr std::size_t kLargestDaemonLog = 256U << 10U;
/// The size of the log that a daemon in the background keeps there.
std::uint64_t daemon_log_bytes(const std::string& dir);

/// The size of the filesystem that holds a folder, and how much of it can still be used.
std::uint64_t disk_size(const std::string& dir);
std::uint64_t disk_free(const std::string& dir);

inline constexpr std::uint64_t kLargestReserve = 8U << 20U;

/// Disk space that is held back, because deleting from a database takes some. It is a file of zeros,
/// named `reserve`, or `reserve.N` where that is taken.
class Reserve {
 public:
  explicit Reserve(const std::string& dir) : dir_(dir) {}

  /// Makes it `size` bytes large. Returns 0, or the errno value that says why it cannot.
  int hold(std::uint64_t size);
  void release();
  [[nodiscard]] std::uint64_t size() const { return held_ ? held_->st_size : 0; }

 private:
  [[nodiscard]] bool is_untouched() const;
  void find();

  std::string dir_;
  std::string path_;
  std::optional<struct stat> held_;
};

}  // namespace pmc::store
