// SPDX-License-Identifier: GPL-2.0-or-later
// Stores on filesystems that several machines may mount.
//
// SQLite's writer and readers agree through a mapped file, which only the processes of one kernel and one
// mount see alike. Locks may not reach the other machines either. So a writer on such a filesystem says where
// it runs in the file pmcd.writer, and everybody else keeps away until it has ended.
#pragma once

#include <optional>
#include <string>

#include "base/model/basics.h"

namespace pmc::store {

enum class Sharing : std::uint8_t {
  none,
  possible,  ///< As with FUSE, which serves local disks too.
  network,
};

struct Filesystem {
  Sharing sharing = Sharing::none;
  const char* name = "";  ///< Empty for a local one.
};

/// The one that holds `path`, or that would hold it if it were made.
Filesystem filesystem_of(const std::string& path);

/// For a daemon. Throws Error if the folder is on a network filesystem.
void refuse_network_filesystem(const std::string& dir);

/// The file pmcd.writer, for as long as this lives. A local filesystem gets none.
class WriterNote : NonCopyable {
 public:
  /// The caller holds the folder's lock. Throws Error if another machine writes there.
  explicit WriterNote(const std::string& dir);
  ~WriterNote();

 private:
  std::string path_;
  std::string text_;
};

/// Whether a reader may join the store's writer in SQLite's locks and shared memory. If not, there is no
/// writer just now, and the reader is to use neither. Throws Error if there is a writer that it cannot join.
bool may_join_writer(const std::string& dir);

/// Differs after any write to the folder's database, from whichever machine.
std::string database_version(const std::string& dir);

}  // namespace pmc::store
