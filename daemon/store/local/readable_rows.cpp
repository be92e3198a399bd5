// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/readable_rows.h"

#include <algorithm>
#include <map>

#include "store/local/salvage.h"
#include "store/local/tables.h"

namespace pmc::store {
namespace {

/// For windows whose run cannot be told.
constexpr RunId kUnknownRun = -1;

/// A run's first window starts within this time of the run.
constexpr Nanos kStartTolerance = kMillisecond;

/// The run that the dates prove a window to be of.
RunId run_at_time(const std::vector<StoredRun>& runs, const WindowSpan& window) {
  const StoredRun* found = nullptr;
  for (const StoredRun& stored : runs) {
    if (is_lost(stored.run)) return kUnknownRun;
    if (stored.run.started > window.middle() + kStartTolerance) continue;
    if (stored.ended && *stored.ended + kStartTolerance < window.middle()) continue;
    // A run that was sampled into this store and never ended was over when the next such run began.
    if (found != nullptr &&
        (found->ended || found->replayed || stored.replayed || stored.run.started < found->run.started)) {
      return kUnknownRun;
    }
    found = &stored;
  }
  return found != nullptr ? found->id : kUnknownRun;
}

bool holds_only_markers(Database& database, const WindowSpan& window) {
  try {
    return read_summary(database, window.id).stats.windows == 0;
  } catch (const Damaged&) {
    return false;
  }
}

}  // namespace

std::vector<StoredRun> readable_runs(Database& database) {
  std::vector<StoredRun> runs;
  for_each_readable_row(database,
                        {"SELECT id, ended, description FROM runs WHERE id BETWEEN ? AND ? ORDER BY id",
                         "SELECT id, ended, description FROM runs WHERE id BETWEEN ? AND ? ORDER BY id DESC"},
                        1, INT64_MAX, [&](const Statement& row) {
                          StoredRun& stored = runs.emplace_back(lost_run(0, 0));
                          try {
                            stored = decode_run(row.bytes(2));
                          } catch (const Damaged&) {
                            database.note_damage();
                          }
                          stored.id = row.number(0);
                          if (!row.is_null(1)) stored.ended = row.number(1);
                        });
  std::ranges::sort(runs, {}, &StoredRun::id);
  return runs;
}

std::vector<WindowSpan> readable_hours(Database& database) {
  std::vector<WindowSpan> hours;
  for_each_readable_row(
      database,
      {"SELECT id, last, since, until, run FROM hours WHERE id BETWEEN ? AND ? ORDER BY id",
       "SELECT id, last, since, until, run FROM hours WHERE id BETWEEN ? AND ? ORDER BY id DESC"},
      1, INT64_MAX, [&](const Statement& row) { hours.emplace_back(span_in(row)).run = row.number(4); });
  std::ranges::sort(hours, {}, &WindowSpan::id);
  return hours;
}

std::vector<WindowSpan> readable_windows(Database& database, WindowId first, WindowId last) {
  std::vector<WindowSpan> windows;
  for_each_readable_row(
      database,
      {"SELECT id, last, since, until, level FROM windows WHERE id BETWEEN ? AND ? ORDER BY id",
       "SELECT id, last, since, until, level FROM windows WHERE id BETWEEN ? AND ? ORDER BY id DESC"},
      std::max<WindowId>(first, 1), last, [&](const Statement& row) {
        windows.emplace_back(span_in(row)).level = static_cast<RollupLevel>(row.number(4));
      });
  std::ranges::sort(windows, {}, &WindowSpan::id);
  return windows;
}

Marker marker_in(const Statement& row) {
  Marker marker{.time = row.number(2),
                .name = row.text(3),
                .pid = static_cast<std::uint32_t>(row.number(5)),
                .uid = static_cast<std::uint32_t>(row.number(6)),
                .trusted = row.number(7) != 0};
  if (row.is_number(4)) {
    marker.value = row.number(4);
  } else if (!row.is_null(4)) {
    marker.value = row.text(4);
  }
  return marker;
}

std::vector<Marker> readable_markers(Database& database, WindowId first, WindowId last,
                                     const std::function<bool(const Marker&)>& wanted) {
  std::map<std::pair<WindowId, std::int64_t>, Marker> found;
  for_each_readable_row(database,
                        {"SELECT window_id, place, time, name, value, pid, uid, trusted FROM markers "
                         "WHERE window_id BETWEEN ? AND ? ORDER BY window_id, place",
                         "SELECT window_id, place, time, name, value, pid, uid, trusted FROM markers "
                         "WHERE window_id BETWEEN ? AND ? ORDER BY window_id DESC, place DESC"},
                        std::max<WindowId>(first, 1), last, [&](const Statement& row) {
                          if (Marker marker = marker_in(row); wanted(marker))
                            found[{row.number(0), row.number(1)}] = std::move(marker);
                        });
  std::vector<Marker> markers;
  markers.reserve(found.size());
  for (auto& [place, marker] : found) markers.push_back(std::move(marker));
  return markers;
}

std::vector<WindowSpan> rebuild_hours(Database& database, const std::vector<StoredRun>& runs,
                                      const std::vector<WindowSpan>& hours) {
  std::vector<WindowSpan> rebuilt;
  const auto rebuild = [&](WindowId first, WindowId last) {
    if (first > last) return;
    for (const WindowSpan& window : readable_windows(database, first, last)) {
      const RunId run = holds_only_markers(database, window) ? kNoRun : run_at_time(runs, window);
      WindowSpan* hour = rebuilt.empty() ? nullptr : &rebuilt.back();
      if (hour != nullptr && hour->run == run && hour->last + 1 == window.id &&
          std::abs(window.from - hour->to) <= kWidestSeam) {
        hour->last = window.last;
        hour->to = window.to;
      } else {
        rebuilt.push_back({window.id, window.last, window.from, window.to, RollupLevel::window, run});
      }
    }
  };
  WindowId reached = 0;
  for (const WindowSpan& hour : hours) {
    rebuild(reached + 1, hour.id - 1);
    reached = std::clamp<WindowId>(hour.last, reached, INT64_MAX - 1);
  }
  rebuild(reached + 1, INT64_MAX);
  return rebuilt;
}

}  // namespace pmc::store
