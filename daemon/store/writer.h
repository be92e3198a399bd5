// SPDX-License-Identifier: GPL-2.0-or-later
// Puts windows into a store, and keeps the store within its limits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "model/window.h"
#include "store/contents.h"

namespace pmc::store {

/// A `max_size` below this leaves no room to work in, and is refused.
inline constexpr std::uint64_t kSmallestStore = 512U << 10U;

struct Limits {
  Nanos keep = 30 * kDay;
  std::uint64_t max_size = 1U << 30U;  ///< For everything in the folder.
  Nanos keep_windows = 2 * kDay;       ///< Older windows roll up into minutes,
  Nanos keep_minutes = 7 * kDay;       ///< and older minutes into hours.
  /// Holds back some disk space, so that a full disk can still be pruned.
  bool reserve = true;

  /// For a recording, which is kept whole.
  static Limits none() { return {INT64_MAX, UINT64_MAX, INT64_MAX, INT64_MAX, false}; }
};

struct Health {
  std::string problem;  ///< "cause; remedy" while writing fails, else empty.
  std::uint64_t windows_stored = 0;
  std::uint64_t windows_dropped = 0;
  std::uint64_t samples_dropped = 0;  ///< These three count from the writer's creation.
  std::uint64_t bytes = 0;            ///< The folder's size.
  WallTime oldest = 0;                ///< Where its history begins; 0 if it has none.
};

/// The wall clock less the time since boot. It changes only when the clock is set.
Nanos wall_clock_offset();

/// For one thread at a time. The caller makes sure that a folder has one writer.
/// Only the constructor and set_limits throw: a disk that fails later shows in health().
class Writer {
 public:
  /// Creates the folder and the store if need be. Throws Error, as for a store of a newer version.
  /// Steps of `clock_offset` do not age the history, so that setting the clock cannot wipe it.
  Writer(const std::string& dir, const Limits& limits,
         std::function<Nanos()> clock_offset = wall_clock_offset);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  /// Throws UsageError if they cannot be kept.
  void set_limits(const Limits& limits);

  RunId begin_run(const Run& run);
  /// Returns whether the window is on disk. If not, its samples are counted as
  /// LossReason::store_failed, and its time as a gap, with the next one that is.
  bool append(const Window& window);
  /// A run that never gets this call is reported as interrupted.
  void end_run();
  /// For markers that arrive between runs. If they cannot be written, they go with the next window.
  void append_markers(const std::vector<Marker>& markers);

  /// Does one bounded step of rolling up and pruning, and returns whether more is due.
  /// Call it after each window, and again while it returns true and no window is waiting.
  bool maintain(WallTime now);

  [[nodiscard]] Health health() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace pmc::store
