// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/journal.h"

#include <algorithm>

#include "store/codec/coarsen.h"
#include "store/codec/weight_steps.h"
#include "store/local/interner.h"
#include "store/local/late_joins.h"
#include "store/local/retention.h"
#include "store/local/tables.h"

namespace pmc::store {
namespace {

constexpr std::size_t kMostHourGroups = 50'000;

}  // namespace

void Journal::set_run(const StoredRun& run) {
  close_hour();
  description_ = encode_run(run);
  run_ = run.id;
}

void Journal::save_run() {
  database_->run("INSERT OR IGNORE INTO runs (id, description) VALUES (?, ?)", run_, Blob{description_});
}

void Journal::save_end(WallTime ended) {
  save_run();
  database_->run("UPDATE runs SET ended = ? WHERE id = ?", ended, run_);
}

void Journal::add(const Window& window, const Window& pending, Nanos steady, std::uint64_t max_size) {
  save_run();
  const WindowId id = next_window();
  const WindowSpan span{id, id, window.from, window.from + window.duration, RollupLevel::window, run_};
  DatabaseInterner interner(*database_, id, max_size);
  WindowStats earlier = ingest(pending, interner).summary.stats;
  earlier.windows = 0;
  interner.admit(window);
  Ingested stored = ingest(window, interner);
  round_weights(stored.detail, stored.module_codes);
  add_stats(stored.summary.stats, earlier);
  add_markers(id, pending.markers, window.markers);
  const std::uint64_t allowed = room_for_detail(*database_, max_size, stored.detail);
  const auto fold = [&](Id function) { return interner.fold(function); };
  write_encoded_window(*database_, span, steady, stored.summary,
                       encode_within(std::move(stored.detail), allowed, fold));
  interner.save();

  add_to_hour(span, stored.summary);
  rewrite_joined_windows(*database_, [&](WindowId hour, const std::vector<Transfer>& transfers) {
    if (hour == hour_->span.id && hour_->summary) apply_transfers(*hour_->summary, transfers);
  });
  // A marker that closed a window must still part it from the next when they are rolled up.
  if (std::ranges::any_of(window.markers, &Marker::trusted)) close_hour();
}

void Journal::add_between_runs(const std::vector<Marker>& markers, Nanos steady) {
  const auto [first, last] = std::ranges::minmax_element(markers, {}, &Marker::time);
  const WindowId id = next_window();
  const WindowSpan span{id, id, first->time, last->time, RollupLevel::window, kNoRun};
  const Summary summary{.stats = {.markers = markers.size()}};
  add_markers(id, markers, {});
  write_window(*database_, span, steady, summary, {});
  add_to_hour(span, summary);
}

void Journal::remove(WindowId window) {
  close_hour();
  database_->run("DELETE FROM markers WHERE window_id = ?", window);
  delete_windows(*database_, window, window);
  database_->run(
      "DELETE FROM hours WHERE last = ?1 AND NOT EXISTS "
      "(SELECT 1 FROM windows WHERE windows.id BETWEEN hours.id AND ?1)",
      window);
  database_->run(
      "UPDATE hours SET summary = NULL, (last, until) = "
      "(SELECT last, until FROM windows WHERE windows.id < ?1 ORDER BY windows.id DESC LIMIT 1) WHERE last = "
      "?1",
      window);
}

WindowId Journal::next_window() {
  return database_->number("SELECT seq FROM sqlite_sequence WHERE name = 'windows'").value_or(0) + 1;
}

void Journal::close_hour(WindowId id) {
  if (hour_ && hour_->span.id == id) close_hour();
}

bool Journal::continues_hour(const WindowSpan& window) const {
  if (!hour_ || hour_->span.run != window.run) return false;
  const Nanos seam = window.from - hour_->span.to;
  return seam >= -kWidestSeam && (seam <= kWidestSeam || window.run == kNoRun) &&
         round_down(window.middle(), kHour) == round_down(hour_->span.middle(), kHour);
}

void Journal::add_to_hour(const WindowSpan& window, const Summary& summary) {
  if (!continues_hour(window)) hour_ = OpenHour{window, Summary()};
  WindowSpan& span = hour_->span;
  span.last = window.id;
  span.to = window.to;
  std::optional<Summary>& sum = hour_->summary;
  if (sum) add_summary(*sum, summary);
  if (sum && sum->groups.size() > kMostHourGroups) sum.reset();
  const std::string blob = sum && span.last != span.id ? encode_summary(*sum) : "";
  database_->run(
      "INSERT OR REPLACE INTO hours (id, last, run, since, until, summary) VALUES (?, ?, ?, ?, ?, nullif(?, "
      "x''))",
      span.id, span.last, span.run, span.from, span.to, Blob{blob});
}

void Journal::add_markers(WindowId window, const std::vector<Marker>& first,
                          const std::vector<Marker>& second) {
  std::int64_t place = 0;
  for (const std::vector<Marker>* markers : {&first, &second}) {
    for (const Marker& marker : *markers) {
      const auto insert = [&](const auto& value) {
        database_->run(
            "INSERT INTO markers (window_id, place, time, name, value, pid, uid, trusted) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            window, place++, marker.time, marker.name, value, marker.pid, marker.uid, marker.trusted);
      };
      std::visit(insert, marker.value);
    }
  }
}

}  // namespace pmc::store
