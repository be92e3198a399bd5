// SPDX-License-Identifier: GPL-2.0-or-later
// The terms in which a store describes what it holds, and in which queries pass that on.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "base/model/window.h"

namespace pmc {

/// Counts a store's runs from 1.
using RunId = std::int64_t;
/// Counts a store's windows from 1, in the order they were written, whatever the clock did.
using WindowId = std::int64_t;

/// The run of an hour that only holds markers which came between runs.
inline constexpr RunId kNoRun = 0;

struct StoredRun {
  RunId id = 0;
  Run run;
  std::optional<WallTime> ended;  ///< Not if it is still going on, or was interrupted.
  bool replayed = false;          ///< It came from a raw stream.
  /// Runs with the same number were sampled one after the other, on one machine: time between them
  /// is a gap, and an overlap a step of its clock. Others are as unrelated as those of two stores.
  std::uint32_t timeline = 0;
};

/// The reports of a run, as they are left in its store's folder.
struct RunReports {
  StoredRun run;
  std::string text;
  std::string json;
};

/// How far a window has been rolled up. Stored by number.
enum class RollupLevel : std::uint8_t { window = 0, minute = 1, hour = 2 };

/// Where a stored window lies, or an hour: a run's windows that follow one another without a
/// break, a trusted marker or a new hour on the clock. Roll-ups never reach across hours.
struct WindowSpan {
  WindowId id = 0;    ///< That of the first window that the sampler cut in it,
  WindowId last = 0;  ///< and that of the last.
  WallTime from = 0;
  WallTime to = 0;
  RollupLevel level = RollupLevel::window;  ///< Of a window.
  RunId run = kNoRun;                       ///< Of an hour.

  /// The instant that decides which range, minute or hour it belongs to.
  [[nodiscard]] WallTime middle() const { return from + (to - from) / 2; }
};

/// Some samples and their weights. Events that were counted but not sampled add to `total` alone.
struct Amount {
  std::uint64_t samples = 0;
  std::uint64_t total = 0;
  double squares = 0;  ///< The sum of the weights' squares: the variance of `total`.

  Amount& operator+=(const Amount& other) {
    samples += other.samples;
    total += other.total;
    squares += other.squares;
    return *this;
  }
};

/// A 95% interval reaches so many standard errors to each side.
inline constexpr double kNormal95 = 1.959963984540054;

/// What the CPU was in the middle of.
struct CpuState {
  Mode mode = Mode::user;
  Context context = Context::unknown;
  std::uint8_t flags = 0;

  auto operator<=>(const CpuState&) const = default;
};

/// Whom samples are charged to, in the terms that outlive a process.
struct Owner {
  std::string process;
  std::string container;
  std::string cgroup;

  auto operator<=>(const Owner&) const = default;
};

struct Thread {
  std::uint32_t owner = 0;  ///< Its ID in the store.
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::string name;

  auto operator<=>(const Thread&) const = default;
};

}  // namespace pmc
