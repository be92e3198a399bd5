// SPDX-License-Identifier: GPL-2.0-or-later
// Reads processes from /proc on other threads, at a pace that keeps each from taking another's turn.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "collect/naming/io_pool.h"
#include "collect/process/process_table.h"

namespace pmc::collect {

/// For the counting thread only.
class Rescans : NonCopyable {
 public:
  /// A process that is asked for all the time is read this often: at first, and from a second on.
  static constexpr Nanos kShortestInterval = 10 * kMillisecond;
  static constexpr Nanos kLongestInterval = 200 * kMillisecond;
  static constexpr Nanos kLongestHold = 500 * kMillisecond;

  Rescans();
  ~Rescans();

  /// Reads each of the processes once, as far as one step goes, and waits at most `limit` for that.
  std::vector<process::Snapshot> read_now(std::span<const std::uint32_t> pids, Nanos limit);

  struct Need {
    std::uint32_t pid = 0;
    std::uint32_t tid = 0;
    std::uint64_t address = 0;  ///< Of code that is unknown, or 0.
    /// The time of a sample that is held back until the snapshot has come.
    Nanos held = process::kNever;
  };
  /// Asks for a snapshot that begins after now.
  void ask(const Need& need);
  /// Starts those whose turn has come. In a `hurry`, only what a process costs to read makes it wait.
  void start(bool hurry);
  /// The snapshots that ended by `time`.
  std::vector<process::Snapshot> take(Nanos time);
  /// The time of the oldest sample that is held back for a snapshot, or `since` if that is later.
  [[nodiscard]] Nanos oldest_held(Nanos since) const;
  [[nodiscard]] bool idle() const { return turns_.empty(); }
  /// Waits for the snapshots of small processes that have been started.
  void wait(Nanos limit);

 private:
  struct Shared;
  class Reading;
  struct Turn {
    process::Wanted wanted;  ///< Nothing is asked for while it has no threads.
    Nanos held = process::kNever;
    Nanos held_for_reading = process::kNever;
    bool reading = false;
    Nanos first_asked = 0;
    Nanos started = 0;
    Nanos affordable = 0;  ///< When it may be read again, for what the last reading cost.
  };

  std::shared_ptr<Shared> shared_;
  /// Large processes are read apart. Each piece of their `maps` can wait for a lock that they keep busy.
  IoPool small_pool_;
  std::shared_ptr<IoPool> large_pool_;
  std::set<std::uint32_t> large_;
  std::map<std::uint32_t, Turn> turns_;
};

}  // namespace pmc::collect
