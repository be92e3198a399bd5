// SPDX-License-Identifier: GPL-2.0-or-later
// The rows that hold windows and hours.
#pragma once

#include <vector>

#include "store/codec/codec.h"
#include "store/contents.h"
#include "store/local/database.h"

namespace pmc::store {

/// Windows that lie further apart, or overlap by more, do not follow one another.
inline constexpr Nanos kWidestSeam = 200 * kMillisecond;

/// The run of an hour that only holds markers which came between runs.
inline constexpr RunId kNoRun = 0;

/// Where a stored window lies, or an hour: a run's windows that follow one another without a
/// break, a trusted marker or a new hour on the clock. Roll-ups never reach across hours.
struct WindowSpan {
  WindowId id = 0;    ///< That of the first window that the sampler cut in it,
  WindowId last = 0;  ///< and that of the last.
  WallTime from = 0;
  WallTime to = 0;
  Level level = Level::window;  ///< Of a window.
  RunId run = 0;                ///< Of an hour.

  /// The instant that decides which range, minute or hour it belongs to.
  [[nodiscard]] WallTime middle() const { return from + (to - from) / 2; }
};

/// The windows with IDs from `first` to `last`. These four throw Damaged.
std::vector<WindowSpan> read_windows(Database& database, WindowId first, WindowId last);
Summary read_summary(Database& database, WindowId window);
Detail read_detail(Database& database, WindowId window, Depth depth);
std::vector<WindowSpan> read_hours(Database& database);

/// Only the IDs of a window's hour; its own if it is in none.
WindowSpan hour_of(Database& database, WindowId window);
/// Leaves their markers and their hour.
void delete_windows(Database& database, WindowId first, WindowId last);

/// What a marker's row takes beside its name and its value.
inline constexpr std::uint64_t kBytesPerMarker = 40;
std::uint64_t marker_bytes(Database& database, const WindowSpan& window);

/// `steady` is the window's end on the clock that ages it. Its markers are to be written first.
void write_window(Database& database, const WindowSpan& extent, Nanos steady, const Summary& summary,
                  const Detail& detail);

/// The reason of the gap that a damaged window leaves.
inline constexpr const char* kDamagedReason = "stored data is damaged";

}  // namespace pmc::store
