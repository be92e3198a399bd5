// SPDX-License-Identifier: GPL-2.0-or-later
// The files that lie beside a store's database.
#pragma once

#include <cstdint>
#include <string>

#include "model/basics.h"

namespace pmc::store {

/// A run's dated reports are named with this in front, so that pruning can tell them.
inline constexpr const char* kDatedReportPrefix = "run-";

std::string reports_folder(const std::string& dir);

/// The size of all files in and below a folder.
std::uint64_t folder_size(const std::string& dir);

/// The size of the filesystem that holds a folder.
std::uint64_t disk_size(const std::string& dir);

/// Deletes the dated reports that were written before `oldest`, and the oldest beyond `room` bytes.
void prune_reports(const std::string& dir, WallTime oldest, std::uint64_t room);

/// Disk space that is held back, because deleting from a database takes some.
class Reserve {
 public:
  explicit Reserve(const std::string& dir) : path_(dir + "/reserve") {}

  /// Makes it `size` bytes large. Returns false if the disk has no room for that.
  bool hold(std::uint64_t size);
  void release();

 private:
  std::string path_;
};

}  // namespace pmc::store
