// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <sys/stat.h>

#include <string>

#include "base/model/basics.h"
#include "base/os/fd.h"

namespace pmc::os {

/// As /tmp is, where anybody can lay a file in wait at a name that we will use.
inline bool is_public_folder(const struct stat& folder) {
  return (folder.st_mode & S_ISVTX) != 0 && (folder.st_mode & S_IWOTH) != 0;
}

/// A name in a folder that is held open, so that no later change of the path can lead elsewhere.
struct FolderEntry {
  /// If the folder cannot be opened, `folder` is empty and errno says why.
  static FolderEntry at(const std::string& path);

  Fd folder;
  std::string name;
};

/// A new file that takes an entry's place once it is whole. Until then it lies beside that, under a
/// hidden name that nobody can foresee. No link is followed. Unless it is committed, it is removed.
class Draft : NonCopyable {
 public:
  /// The umask applies to `mode`.
  Draft(FolderEntry entry, mode_t mode);
  Draft(const std::string& path, mode_t mode) : Draft(FolderEntry::at(path), mode) {}
  ~Draft();

  /// Whether a file of this name is one, which a process that was killed may have left.
  static bool is_draft(std::string_view name) { return name.starts_with(kNameStart); }

  /// Negative, with errno set, if the file could not be made.
  [[nodiscard]] int fd() const { return file_.get(); }
  /// Returns false with errno set.
  bool commit();

 private:
  static constexpr std::string_view kNameStart = ".pmcsample-";

  FolderEntry entry_;
  std::string hidden_name_;
  Fd file_;
};

}  // namespace pmc::os
