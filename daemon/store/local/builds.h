// SPDX-License-Identifier: GPL-2.0-or-later
// A store's builds/ folder: copies of the files that were sampled, for when a deploy has replaced them.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/model/basics.h"
#include "base/model/frame.h"
#include "base/os/draft.h"

namespace pmc::store {

std::string builds_folder(const std::string& dir);
/// Where a module's copies would be.
std::string build_folder(const std::string& dir, const Module& module);

/// A copy that lies there.
struct KeptFile {
  std::string path;
  std::string build;  ///< The name of its folder.
  uid_t owner = 0;    ///< Of the code.
  std::uint64_t size = 0;
  time_t sampled = 0;
  bool is_public = false;
};
/// Only those that a writer has made.
std::vector<KeptFile> list_kept_files(const std::string& dir);

/// For a store's writer. Any thread may call. A failure only means that a build is not kept.
class Builds : NonCopyable {
 public:
  /// They take at most this part of a store's size limit, and of the room that they have on its disk.
  static constexpr std::uint64_t kShareDivisor = 4;

  explicit Builds(std::string dir);

  /// Drops what is beyond the share of `max_size`, and what the store's readers may not read.
  void set_limit(std::uint64_t max_size);
  /// Drops the builds that are not among these, unless they have just been sampled.
  void keep_only(const std::vector<Module>& modules);
  /// Reads the folder again, which may have been deleted or changed.
  void refresh();
  [[nodiscard]] std::uint64_t bytes() const;

  /// Whether anybody but the writer's user may read the store. Then only public files are kept.
  [[nodiscard]] bool has_other_readers() const;
  /// Notes that so many more frames were in a build. Returns whether it is kept.
  bool note_use(const Module& module, uid_t owner, std::uint64_t frames);
  /// Whether add() might keep a build of so many bytes.
  [[nodiscard]] bool has_room(uid_t owner, std::uint64_t size, std::uint64_t frames) const;

  struct Source {
    int file = -1;           ///< Negative for none.
    bool is_public = false;  ///< Everyone may read it.
  };
  /// Copies a build's code and its separate debug file. That may block on their filesystem, and holds up no
  /// other call. Builds that matter less make room.
  void add(const Module& module, uid_t owner, std::uint64_t frames, const Source& code, const Source& debug);
  /// Adds its unwind table to a build that is kept, or replaces that, if there is room.
  void add_table(const Module& module, uid_t owner, const std::string& table);
  /// Empty if there is none.
  [[nodiscard]] std::string read_table(const Module& module, uid_t owner) const;

 private:
  using Key = std::pair<std::string, uid_t>;
  struct Build {
    std::uint64_t size = 0;
    double use = 0;  ///< Its frames since this writer began. They count half each day.
    time_t sampled = 0;
    bool is_public = true;
    bool coming = false;
  };

  // These are called with the mutex held.
  [[nodiscard]] std::uint64_t allowed_bytes() const;
  [[nodiscard]] std::optional<std::vector<Key>> victims_for(uid_t owner, std::uint64_t size, double use,
                                                            std::uint64_t allowed) const;
  void drop(const Key& key);

  [[nodiscard]] std::string path_of(const Key& key, std::string_view ending) const;
  /// It makes the folders. The entry has none if that fails.
  [[nodiscard]] os::FolderEntry entry_of(const Key& key, std::string_view ending) const;
  [[nodiscard]] bool mark_private(const Key& key) const;
  [[nodiscard]] bool copy(const Source& source, std::uint64_t size, const Key& key,
                          std::string_view ending) const;

  const std::string dir_;
  mutable std::mutex mutex_;
  std::map<Key, Build> builds_;
  std::uint64_t bytes_ = 0;
  std::uint64_t limit_ = 0;
  Nanos halved_ = 0;
  std::atomic<bool> syncs_ = false;  ///< A daemon's copies are relied on after a power cut.
};

}  // namespace pmc::store
