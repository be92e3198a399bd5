// SPDX-License-Identifier: GPL-2.0-or-later
// Opens files for a worker during one call. The worker may have been taken over, so these rules decide what
// it can see: it names a build or a path, and gets only ELF files, and those only for reading.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/model/frame.h"
#include "code/worker/fatal_inputs.h"
#include "code/worker/protocol.h"

namespace pmc::code {

/// The files and folders that root or the operator fills are searched freely. Elsewhere a file must belong to
/// the owner of the code, or be root's and readable by all, and no symbolic link is followed to a debug file.
class FileAccess {
 public:
  /// For code that is running. `path` is as the process saw it, and `root` is its root folder, or -1. Both
  /// descriptors are borrowed.
  FileAccess(std::vector<std::string> debug_dirs, int code, std::string path, int root);
  /// For a stored module, which belongs to the owner of what lies at its path now. It may block on the
  /// filesystem. Only this asks debuginfod.
  FileAccess(std::vector<std::string> debug_dirs, const Module& module);

  /// Of a stored module. Its calls must go to a worker of this owner.
  [[nodiscard]] const Input& input() const { return input_; }
  /// Lets workers have files in memory, which are paid from this many bytes.
  void allow_memory_files(std::shared_ptr<std::uint64_t> budget) { memory_left_ = std::move(budget); }
  FileAnswer operator()(const FileRequest& request);

 private:
  void find_kept_copy(const std::string& folder);
  os::Fd make_memory_file(std::uint32_t bytes);
  FileAnswer find_program(std::uint32_t first_place);
  [[nodiscard]] FileAnswer find_debug_file(const FileRequest& request) const;
  [[nodiscard]] os::Fd open_dwarf_part(const std::string& path) const;
  [[nodiscard]] std::string resolve(const std::string& path) const;
  [[nodiscard]] bool suits_owner(const os::Fd& place) const;
  [[nodiscard]] bool owner_may_reach(const std::string& path) const;

  std::vector<std::string> trees_;
  std::string path_;
  int root_ = -1;
  bool stored_ = false;
  std::string stored_build_id_;
  std::string kept_;             ///< The path of a store's copies, without their endings; or empty.
  std::optional<uid_t> keeper_;  ///< Who wrote those.
  std::optional<uid_t> owner_;
  Input input_;
  std::shared_ptr<std::uint64_t> memory_left_;
};

/// From now on, workers get only files that everyone may read, and a store's copies of such files.
void read_only_public_files();

/// Opens what was located, if it is an ELF file.
os::Fd open_elf(const os::Fd& place);

}  // namespace pmc::code
