// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/marker_budget.h"

#include <algorithm>

#include "store/local/tables.h"

namespace pmc::store {
namespace {

/// A marker that comes between runs may have a window to itself.
constexpr std::uint64_t kBytesPerMarkerWindow = 200;
constexpr int kWindowsAtOnce = 32;

}  // namespace

void MarkerBudget::add(const std::vector<Marker>& markers) {
  if (!bound_ || markers.empty()) return;
  *bound_ += kBytesPerMarkerWindow;
  for (const Marker& marker : markers) {
    const auto* text = std::get_if<std::string>(&marker.value);
    *bound_ += kBytesPerMarker + marker.name.size() +
               (text == nullptr ? sizeof "-9223372036854775808" : text->size());
  }
}

bool MarkerBudget::any_due(std::uint64_t allowed) {
  if (last_due_ != 0 &&
      database_->number("SELECT 1 FROM markers WHERE window_id <= ? AND NOT trusted", last_due_)) {
    return true;
  }
  last_due_ = 0;
  if (bound_ && *bound_ <= allowed) return false;
  std::uint64_t bytes = 0;
  WindowId past_half = 0;
  Statement windows = database_->query(
      "SELECT window_id, sum(? + length(CAST(name || ifnull(value, '') AS BLOB))) FROM markers "
      "WHERE NOT trusted GROUP BY window_id ORDER BY window_id DESC",
      kBytesPerMarker);
  while (bytes <= allowed && windows.step()) {
    bytes += kBytesPerMarkerWindow + static_cast<std::uint64_t>(windows.number(1));
    if (past_half == 0 && bytes > allowed / 2) past_half = windows.number(0);
  }
  bound_ = bytes;
  if (bytes > allowed) last_due_ = past_half;
  return last_due_ != 0;
}

Pruning MarkerBudget::drop_some() {
  Pruning dropped{.action = Pruning::Action::deleted_markers, .from = INT64_MAX, .to = INT64_MIN};
  for (int done = 0; done < kWindowsAtOnce; ++done) {
    const auto id = database_->number(
        "SELECT window_id FROM markers WHERE window_id <= ? AND NOT trusted ORDER BY window_id", last_due_);
    if (!id) break;
    // After a roll-up, they are still under the ID that their window had.
    const WindowId first = database_->number("SELECT max(id) FROM windows WHERE id <= ?", *id).value_or(*id);
    const std::vector<WindowSpan> found = read_windows(*database_, first, first);
    drop_from(found.empty() || found[0].last < *id ? WindowSpan{*id, *id} : found[0], dropped);
  }
  return dropped;
}

void MarkerBudget::drop_from(const WindowSpan& window, Pruning& dropped) {
  {
    Statement times = database_->query(
        "SELECT min(time), max(time) FROM markers WHERE window_id BETWEEN ? AND ? AND NOT trusted", window.id,
        window.last);
    times.step();
    dropped.from = std::min(dropped.from, times.number(0));
    dropped.to = std::max(dropped.to, times.number(1));
  }
  const std::uint64_t before = marker_bytes(*database_, window);
  const auto count = static_cast<std::uint64_t>(database_->run(
      "DELETE FROM markers WHERE window_id BETWEEN ? AND ? AND NOT trusted", window.id, window.last));
  const std::uint64_t left = marker_bytes(*database_, window);
  dropped.count += count;
  dropped.bytes += before - left;

  const WindowSpan hour = hour_of(*database_, window.id);
  database_->run("UPDATE hours SET summary = NULL WHERE id = ?", hour.id);
  if (left == 0 && database_->number("SELECT run FROM hours WHERE id = ?", hour.id) == kNoRun) {
    delete_windows(*database_, window.id, window.last);
    if (!database_->number("SELECT 1 FROM windows WHERE id BETWEEN ? AND ?", hour.id, hour.last)) {
      database_->run("DELETE FROM hours WHERE id = ?", hour.id);
    }
    return;
  }
  Summary summary;
  try {
    summary = read_summary(*database_, window.id);
  } catch (const Damaged&) {
    return;  // Queries list the window as a gap.
  }
  summary.stats.markers -= std::min(count, summary.stats.markers);
  summary.stats.counters.markers_dropped += count;
  database_->run("UPDATE windows SET summary = ?, size = max(0, size - ?) WHERE id = ?",
                 Blob{encode_summary(summary)}, before - left, window.id);
}

}  // namespace pmc::store
