// SPDX-License-Identifier: GPL-2.0-or-later
// What /proc says of a running process. Reading it can wait on that process's locks.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "collect/process/maps_file.h"

namespace pmc::process {

struct Snapshot {
  struct Thread {
    std::uint32_t tid = 0;
    std::string name;
  };

  std::uint32_t pid = 0;
  std::uint32_t parent = 0;
  /// What changed before `began` is in it; what changed before `ended` may be.
  Nanos began = 0;
  Nanos ended = 0;
  std::vector<Thread> threads;              ///< None if the process is gone.
  std::vector<std::uint32_t> gone_threads;  ///< Those that were asked for, and have ended.
  std::vector<Mapping> mappings;            ///< In the order of their addresses.
  bool whole = true;                        ///< No mapping was left out.
  bool threads_left_out = false;            ///< All were asked for, and they were too many.
  std::string program;                      ///< Its path, as the mappings have it.
  std::string cgroup;
  std::optional<Nanos> forked;  ///< When it began, if it still runs its parent's program.
};

/// What a snapshot must not leave out.
struct Wanted {
  static constexpr std::size_t kMostOfEach = 1024;

  std::vector<std::uint32_t> tids;  ///< The first thread is always read. With none here, kMostOfEach are.
  std::vector<std::uint64_t> addresses;
};

/// Takes a snapshot in steps, so that a process with very many mappings holds up no other.
class SnapshotReader {
 public:
  static constexpr std::size_t kBytesEachStep = 256U << 10U;
  static constexpr std::size_t kMostBytesKept = 512U << 10U;

  /// Of mappings that take more than `most_bytes`, it keeps the wanted ones, the lowest and the highest. That
  /// is where the program and the libraries that it started with lie.
  SnapshotReader(std::uint32_t pid, Wanted wanted, std::size_t most_bytes = kMostBytesKept);

  /// Reads kBytesEachStep more of the `maps` file. Returns whether any is left.
  bool step();
  /// What has been read by now.
  Snapshot finish();

 private:
  void read_threads(const std::vector<std::uint32_t>& tids);
  void keep(Mapping mapping);

  Snapshot snapshot_;
  std::vector<std::uint64_t> addresses_;
  std::size_t most_bytes_;
  std::uint32_t live_thread_;
  std::optional<MapsFile> maps_;
  std::size_t lowest_bytes_ = 0;
  std::deque<Mapping> highest_;
  std::size_t highest_bytes_ = 0;
};

/// One of the first thread, and of the mappings in the first 4 MiB of the `maps` file.
Snapshot take_snapshot(std::uint32_t pid);

}  // namespace pmc::process
