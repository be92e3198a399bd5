// SPDX-License-Identifier: GPL-2.0-or-later
// Puts windows into a store, and keeps the store within its limits.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/model/window.h"
#include "base/os/clock.h"
#include "store/contents.h"

namespace pmc::store {

/// A `max_size` below this leaves no room to work in, and is refused.
inline constexpr std::uint64_t kSmallestStore = 512U << 10U;

/// Ages are on the StoreClock, which runs only while a writer with limits does.
struct Limits {
  Nanos keep = 30 * kDay;
  std::uint64_t max_size = 1U << 30U;  ///< For the store's own files.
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
  std::uint64_t bytes = 0;            ///< The size of the store's own files.
  WallTime oldest = 0;                ///< Where its history begins; 0 if it has none.
};

/// What one limit has taken in one way. Rolling up by age is routine, and is not listed.
struct Pruning {
  enum class Limit : std::uint8_t { keep, max_size, disk };
  enum class Action : std::uint8_t { deleted_windows, rolled_up_windows, deleted_reports, deleted_markers };
  Limit limit = Limit::keep;
  Action action = Action::deleted_windows;
  WallTime from = 0;  ///< Of reports, these are the starts of their runs.
  WallTime to = 0;
  std::uint64_t count = 0;  ///< Of windows as the sampler cut them, of files or of markers.
  std::uint64_t bytes = 0;
};

/// For one thread at a time. The caller makes sure that a folder has one writer.
/// Only the constructor and set_limits throw: a disk that fails later shows in health().
class Writer {
 public:
  /// Creates the folder and the store if need be. Throws Error, as for a store of a newer version.
  /// `now`, here and below, is on the monotonic clock, as a window's `monotonic_from` is.
  Writer(const std::string& dir, const Limits& limits, Nanos now = os::monotonic_now());
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  /// Throws UsageError if they cannot be kept.
  void set_limits(const Limits& limits);

  RunId begin_run(const Run& run, bool replayed = false);
  /// Goes on with a stored run, which so far lasts until `reached`.
  void resume_run(RunId run, WallTime reached);
  /// Returns whether the window is on disk. If not, its samples are counted as
  /// LossReason::store_failed, and its time as a gap, with the next one that is.
  /// If `replaced` is not 0, that window, the last of its run, goes in the same transaction.
  bool append(const Window& window, WindowId replaced = 0);
  /// The next window is never rolled up with those before it.
  void break_hour();
  /// A run that never gets this call is reported as interrupted.
  void end_run();
  /// For markers that arrive between runs. Returns whether they are on disk; if not, they go with the
  /// next window.
  bool append_markers(const std::vector<Marker>& markers, Nanos now = os::monotonic_now());

  /// Does one bounded step of rolling up and pruning, and returns whether more is due.
  /// Call it after each window, and again while it returns true and no window is waiting.
  bool maintain(Nanos now);
  /// What has been pruned since the last call.
  std::vector<Pruning> take_prunings();

  [[nodiscard]] Health health() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace pmc::store
