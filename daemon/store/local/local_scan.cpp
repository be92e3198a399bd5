// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/local_scan.h"

#include <algorithm>
#include <set>

#include "store/local/builds.h"
#include "store/local/readable_rows.h"
#include "store/local/shared_filesystem.h"

namespace pmc::store {

LocalScan::LocalScan(const std::string& dir)
    : dir_(dir),
      version_(may_join_writer(dir) ? std::nullopt : std::optional(database_version(dir))),
      database_(open_for_reading(dir, !version_)) {}

const LocalScan::Contents& LocalScan::contents() {
  if (contents_) return *contents_;
  std::vector<WindowSpan> hours = readable_hours(*database_);
  const bool lacks_hours = database_->met_damage();
  std::vector<StoredRun> runs = readable_runs(*database_);
  std::set<RunId> known{kNoRun};
  for (const StoredRun& stored : runs) known.insert(stored.id);
  const auto add_lost_runs = [&] {
    for (const WindowSpan& hour : hours) {
      if (known.insert(hour.run).second) runs.push_back(lost_run(hour.run, hour.from));
    }
    std::ranges::sort(runs, {}, &StoredRun::id);
  };
  if (database_->met_damage()) add_lost_runs();
  if (lacks_hours) {
    for (const WindowSpan& hour : rebuild_hours(*database_, runs, hours)) hours.push_back(hour);
    std::ranges::sort(hours, {}, &WindowSpan::id);
    add_lost_runs();
  }
  return contents_.emplace(Contents{std::move(runs), std::move(hours)});
}

std::vector<WindowSpan> LocalScan::windows(const WindowSpan& hour) {
  return readable_windows(*database_, hour.id, hour.last);
}

std::uint64_t LocalScan::stored_size(WindowId window) {
  return database_->number("SELECT size FROM windows WHERE id = ?", window).value_or(0);
}

EventKind LocalScan::event(Id id) {
  try {
    return read_event(*database_, id);
  } catch (const Damaged&) {
    // Under one name, the counts of different events would be added up.
    return {"[damaged event " + std::to_string(id) + "]"};
  }
}

Module LocalScan::module(Id id) {
  Module module = read_module(*database_, id, format_);
  if (traits_of(module.kind).in_file) module.kept_in = build_folder(dir_, module);
  return module;
}

StoredFunction LocalScan::function(Id id) {
  try {
    StoredFunction stored = functions_.read(id);
    // Format 1 has no checksum of names, and SQLite cannot tell damage to the last page of a long row.
    const std::string& name = stored.function.name;
    if (name.size() > kPageSize / 2 && name.find('\0') != std::string::npos)
      throw_damaged("a name has zeros");
    return stored;
  } catch (const Damaged&) {
    database_->note_damage();
    throw;
  }
}

std::vector<std::string> LocalScan::warnings() {
  if (version_ && version_ != database_version(dir_)) {
    throw Error(dir_ + " was written to while it was being read", "run this again when its writer has ended");
  }
  if (!database_->met_damage()) return {};
  return {database_->path() + " is damaged; what can be read of it is shown"};
}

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
  try {
    Statement rows = database_->query(
        "SELECT window_id, place, time, name, value, pid, uid, trusted FROM markers WHERE window_id BETWEEN "
        "? "
        "AND ? AND time BETWEEN ? AND ? ORDER BY window_id DESC, place DESC",
        within.id, within.last, within.from, within.to);
    while (markers.size() < most && rows.step()) markers.push_back(marker_in(rows));
    std::ranges::reverse(markers);
  } catch (const Damaged&) {
    markers = readable_markers(*database_, within.id, within.last, [&](const Marker& marker) {
      return marker.time >= within.from && marker.time <= within.to;
    });
    if (markers.size() > most)
      markers.erase(markers.begin(), markers.end() - static_cast<std::ptrdiff_t>(most));
  }
  return markers;
}

std::vector<Marker> LocalScan::trusted_markers() {
  return readable_markers(*database_, 1, INT64_MAX, &Marker::trusted);
}

std::vector<WallTime> LocalScan::marks(const std::string& name) {
  std::vector<WallTime> times;
  try {
    Statement rows = database_->query(
        "SELECT time FROM markers WHERE name = ? AND trusted ORDER BY window_id, place", name);
    while (rows.step()) times.push_back(rows.number(0));
  } catch (const Damaged&) {
    times.clear();
    for (const Marker& marker : trusted_markers()) {
      if (marker.name == name) times.push_back(marker.time);
    }
  }
  return times;
}

std::vector<std::string> LocalScan::mark_names() {
  std::set<std::string> names;
  try {
    Statement rows = database_->query("SELECT DISTINCT name FROM markers WHERE trusted");
    while (rows.step()) names.insert(rows.text(0));
  } catch (const Damaged&) {
    for (const Marker& marker : trusted_markers()) names.insert(marker.name);
  }
  return {names.begin(), names.end()};
}

}  // namespace pmc::store
