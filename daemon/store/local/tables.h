// SPDX-License-Identifier: GPL-2.0-or-later
// The rows that hold runs, hours and windows.
#pragma once

#include <vector>

#include "store/codec/codec.h"
#include "store/contents.h"
#include "store/local/database.h"

namespace pmc::store {

/// A row whose first columns are id, last, since and until.
WindowSpan span_in(const Statement& row);

/// The windows with IDs from `first` to `last`. These five throw Damaged.
std::vector<WindowSpan> read_windows(Database& database, WindowId first, WindowId last);
Summary read_summary(Database& database, WindowId window);
Detail read_detail(Database& database, WindowId window, Depth depth);
std::vector<WindowSpan> read_hours(Database& database);
std::vector<StoredRun> read_runs(Database& database);

/// Only the IDs of a window's hour; its own if it is in none.
WindowSpan hour_of(Database& database, WindowId window);
/// Leaves their markers and their hour.
void delete_windows(Database& database, WindowId first, WindowId last);

/// What a marker's row takes beside its name and its value.
inline constexpr std::uint64_t kBytesPerMarker = 40;
std::uint64_t marker_bytes(Database& database, const WindowSpan& window);

/// `steady` is the window's end on the clock that ages it. Its markers are to be written first.
void write_window(Database& database, const WindowSpan& span, Nanos steady, const Summary& summary,
                  const Detail& detail);
void write_encoded_window(Database& database, const WindowSpan& span, Nanos steady, const Summary& summary,
                          std::string_view detail_blob);

}  // namespace pmc::store
