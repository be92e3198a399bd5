// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/tables.h"

namespace pmc::store {

WindowSpan span_in(const Statement& row) {
  return {row.number(0), row.number(1), row.number(2), row.number(3)};
}

std::vector<WindowSpan> read_windows(Database& database, WindowId first, WindowId last) {
  std::vector<WindowSpan> windows;
  Statement rows = database.query(
      "SELECT id, last, since, until, level FROM windows WHERE id BETWEEN ? AND ? ORDER BY id", first, last);
  while (rows.step()) windows.emplace_back(span_in(rows)).level = static_cast<RollupLevel>(rows.number(4));
  return windows;
}

std::vector<WindowSpan> read_hours(Database& database) {
  std::vector<WindowSpan> hours;
  Statement rows = database.query("SELECT id, last, since, until, run FROM hours ORDER BY id");
  while (rows.step()) hours.emplace_back(span_in(rows)).run = rows.number(4);
  return hours;
}

std::vector<StoredRun> read_runs(Database& database) {
  std::vector<StoredRun> runs;
  Statement rows = database.query("SELECT id, ended, description FROM runs ORDER BY id");
  while (rows.step()) {
    StoredRun& stored = runs.emplace_back();
    try {
      stored = decode_run(rows.bytes(2));
    } catch (const Damaged&) {
      stored = lost_run(0, 0);
    }
    stored.id = rows.number(0);
    if (!rows.is_null(1)) stored.ended = rows.number(1);
  }
  return runs;
}

Summary read_summary(Database& database, WindowId window) {
  Statement row = database.query("SELECT summary FROM windows WHERE id = ?", window);
  if (!row.step()) throw_damaged("a window is missing");
  return decode_summary(row.bytes(0));
}

Detail read_detail(Database& database, WindowId window, Depth depth) {
  Statement row = database.query("SELECT detail FROM details WHERE id = ?", window);
  if (!row.step()) throw_damaged("a window's detail is missing");
  return decode_detail(row.bytes(0), depth);
}

WindowSpan hour_of(Database& database, WindowId window) {
  Statement row = database.query("SELECT id, last FROM hours WHERE id <= ? ORDER BY id DESC LIMIT 1", window);
  if (!row.step() || row.number(1) < window) return {.id = window, .last = window};
  return {.id = row.number(0), .last = row.number(1)};
}

void delete_windows(Database& database, WindowId first, WindowId last) {
  database.run("DELETE FROM details WHERE id IN (SELECT id FROM windows WHERE id BETWEEN ? AND ?)", first,
               last);
  database.run("DELETE FROM windows WHERE id BETWEEN ? AND ?", first, last);
}

std::uint64_t marker_bytes(Database& database, const WindowSpan& window) {
  return static_cast<std::uint64_t>(
      database
          .number("SELECT sum(? + length(CAST(name || ifnull(value, '') AS BLOB))) "
                  "FROM markers WHERE window_id BETWEEN ? AND ?",
                  kBytesPerMarker, window.id, window.last)
          .value_or(0));
}

void write_window(Database& database, const WindowSpan& span, Nanos steady, const Summary& summary,
                  const Detail& detail) {
  write_encoded_window(database, span, steady, summary, encode_detail(detail));
}

void write_encoded_window(Database& database, const WindowSpan& span, Nanos steady, const Summary& summary,
                          std::string_view detail_blob) {
  const std::string summary_blob = encode_summary(summary);
  const std::uint64_t size = summary_blob.size() + detail_blob.size() + marker_bytes(database, span);
  database.run(
      "INSERT INTO windows (id, last, level, since, until, steady, size, summary) VALUES (?, ?, ?, ?, ?, ?, "
      "?, ?)",
      span.id, span.last, span.level, span.from, span.to, steady, size, Blob{summary_blob});
  database.run("INSERT INTO details (id, detail) VALUES (?, ?)", span.id, Blob{detail_blob});
}

}  // namespace pmc::store
