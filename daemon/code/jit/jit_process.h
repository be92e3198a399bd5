// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the files in which one process announces its code. Any call may block on a filesystem.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/model/basics.h"
#include "base/os/fd.h"

namespace pmc::code {

/// Who a process is, as far as the files that it writes for profilers go.
struct Credentials {
  std::uint32_t own_pid = 0;  ///< In its own PID namespace.
  std::uint32_t uid = 0;
  Nanos started = 0;  ///< On CLOCK_BOOTTIME, rounded down to a clock tick.
};

class JitProcess {
 public:
  enum class State {
    running,
    ended,
    replaced,  ///< It has ended, and its pid is another process's.
  };
  struct Map {
    os::Fd file;
    bool stale = false;  ///< What it holds now is an earlier process's.
  };

  struct Memory {
    os::Fd file;
    /// Whose worker may read it. Root in each mount namespace counts as a user of its own, since a worker may
    /// have been taken over by a container's file.
    std::uint32_t owner = 0;
  };

  /// The process ran at the time `seen`.
  JitProcess(std::uint32_t pid, Nanos seen) : pid_(pid), seen_(seen) {}

  static bool exists(std::uint32_t pid);
  State check();
  /// Its perf map, if that is another file than at the last call. Call check() first.
  Map find_new_map();
  /// Its memory, if it has always had one user, who may read that too.
  [[nodiscard]] Memory open_memory() const;
  /// How far its CLOCK_MONOTONIC is ahead of ours. Nothing if that cannot be told.
  [[nodiscard]] std::optional<Nanos> clock_offset() const;
  /// When it began, on CLOCK_MONOTONIC; if it has never been read, a moment before it was seen.
  [[nodiscard]] Nanos started() const;
  [[nodiscard]] bool has_ended() const { return ended_; }
  /// Tells this run of this program from every other, on any boot. It is 0 if the process cannot be read.
  [[nodiscard]] std::uint64_t program_hash() const;

  [[nodiscard]] const std::optional<Credentials>& credentials() const { return credentials_; }
  [[nodiscard]] bool holds_folder() const { return tmp_ && *tmp_; }
  void close() { tmp_.emplace(); }

 private:
  void find_tmp();

  const std::uint32_t pid_;
  const Nanos seen_;
  bool ended_ = false;
  bool changed_user_ = false;
  ino_t proc_inode_ = 0;
  std::optional<Credentials> credentials_;
  Nanos next_credentials_ = 0;
  /// Its /tmp, unless that is ours. This outlasts a container, whose mounts go when it ends.
  std::optional<os::Fd> tmp_;
  ino_t map_inode_ = 0;
};

}  // namespace pmc::code
