// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/local_scan.h"

#include <algorithm>

namespace pmc::store {

std::optional<Summary> LocalScan::hour_summary(WindowId hour) {
  try {
    if (joins_.concern_hour(hour)) return std::nullopt;
    Statement row = database_->query("SELECT summary FROM hours WHERE id = ?", hour);
    if (!row.step() || row.is_null(0)) return std::nullopt;
    return decode_summary(row.bytes(0));
  } catch (const Damaged&) {
    return std::nullopt;
  }
}

std::vector<Marker> LocalScan::markers(const WindowSpan& within, std::size_t most) {
  std::vector<Marker> markers;
  Statement rows = database_->query(
      "SELECT time, name, value, pid, uid, trusted FROM markers WHERE window_id BETWEEN ? AND ? "
      "AND time BETWEEN ? AND ? ORDER BY window_id DESC, place DESC",
      within.id, within.last, within.from, within.to);
  while (markers.size() < most && rows.step()) {
    Marker& marker = markers.emplace_back();
    marker.time = rows.number(0);
    marker.name = rows.text(1);
    if (rows.is_number(2)) {
      marker.value = rows.number(2);
    } else if (!rows.is_null(2)) {
      marker.value = rows.text(2);
    }
    marker.pid = static_cast<std::uint32_t>(rows.number(3));
    marker.uid = static_cast<std::uint32_t>(rows.number(4));
    marker.trusted = rows.number(5) != 0;
  }
  std::ranges::reverse(markers);
  return markers;
}

std::vector<WallTime> LocalScan::marks(const std::string& name) {
  std::vector<WallTime> times;
  Statement rows =
      database_->query("SELECT time FROM markers WHERE name = ? AND trusted ORDER BY window_id, place", name);
  while (rows.step()) times.push_back(rows.number(0));
  return times;
}

std::vector<std::string> LocalScan::mark_names() {
  std::vector<std::string> names;
  Statement rows = database_->query("SELECT DISTINCT name FROM markers WHERE trusted");
  while (rows.step()) names.push_back(rows.text(0));
  return names;
}

}  // namespace pmc::store
