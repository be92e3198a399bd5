// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/retention.h"

#include <algorithm>
#include <unordered_map>

#include "store/local/dictionary.h"
#include "store/local/rollup.h"

namespace pmc::store {
namespace {

/// When space is short, windows and minutes may each keep this part of it. Hours get the rest.
constexpr std::uint64_t kFineLevelDivisor = 4;
constexpr std::uint64_t kBytesPerRolledRow = 10;
constexpr std::uint64_t kLeastRoom = 500;
constexpr std::uint64_t kMostRoom = 60'000;
constexpr std::size_t kMostMembers = 600;
/// Of those that anyone may send. More would let one user crowd the history out.
constexpr std::int64_t kMarkersPerRollup = 1000;

struct Aged {
  WindowId id = 0;
  Nanos steady = 0;
};

std::optional<Aged> oldest_at(Database& database, RollupLevel level) {
  Statement row =
      database.query("SELECT id, steady FROM windows WHERE level = ? ORDER BY steady, id LIMIT 1", level);
  if (!row.step()) return std::nullopt;
  return Aged{row.number(0), row.number(1)};
}

std::optional<Aged> oldest_of_all(Database& database) {
  std::optional<Aged> oldest;
  for (const RollupLevel level : {RollupLevel::window, RollupLevel::minute, RollupLevel::hour}) {
    const auto next = oldest_at(database, level);
    if (next && (!oldest || std::pair(next->steady, next->id) < std::pair(oldest->steady, oldest->id)))
      oldest = next;
  }
  return oldest;
}

Nanos steady_time_of(Database& database, WindowId window) {
  return database.number("SELECT steady FROM windows WHERE id = ?", window).value_or(0);
}

Nanos span_above(RollupLevel level) {
  return level == RollupLevel::window ? kMinute : kHour;
}

/// `now` less `age`, which may be as good as infinite.
Nanos earlier_by(Nanos now, Nanos age) {
  Nanos then = 0;
  return __builtin_sub_overflow(now, age, &then) ? INT64_MIN : then;
}

std::optional<MaintenanceJob> job_for_age(Database& database, const Limits& limits, Nanos now) {
  const Nanos expired = earlier_by(now, limits.keep);
  if (const auto oldest = oldest_of_all(database); oldest && oldest->steady < expired) {
    return MaintenanceJob{.kind = MaintenanceJob::Kind::prune, .window = oldest->id, .until = expired};
  }
  for (const RollupLevel level : {RollupLevel::window, RollupLevel::minute}) {
    const Nanos due =
        earlier_by(now, level == RollupLevel::window ? limits.keep_windows : limits.keep_minutes);
    // Waiting until all of its minute or hour is due makes that one window, and not several.
    if (const auto oldest = oldest_at(database, level); oldest && oldest->steady + span_above(level) < due) {
      return MaintenanceJob{.kind = MaintenanceJob::Kind::roll_up, .window = oldest->id, .until = due};
    }
  }
  return std::nullopt;
}

std::optional<MaintenanceJob> job_for_space(Database& database, std::uint64_t room) {
  const WindowId newest = database.number("SELECT max(id) FROM windows").value_or(0);
  for (const RollupLevel level : {RollupLevel::window, RollupLevel::minute}) {
    Statement row = database.query(
        "SELECT min(id), sum(size) FROM windows INDEXED BY windows_by_age WHERE level = ?", level);
    if (row.step() && row.number(0) != newest &&
        static_cast<std::uint64_t>(row.number(1)) > room / kFineLevelDivisor) {
      return MaintenanceJob{.kind = MaintenanceJob::Kind::roll_up,
                            .for_space = true,
                            .window = row.number(0),
                            .before = newest};
    }
  }
  const WindowId first = database.number("SELECT min(id) FROM windows").value_or(0);
  if (first == newest) return std::nullopt;
  return MaintenanceJob{
      .kind = MaintenanceJob::Kind::prune, .for_space = true, .window = first, .before = first + 1};
}

/// The job's first window, and those after it in its hour that are old enough.
std::vector<WindowSpan> members_of(Database& database, const MaintenanceJob& job, const WindowSpan& hour) {
  std::vector<WindowSpan> windows = read_windows(database, job.window, hour.last);
  if (windows.empty()) throw_damaged("the index of windows is wrong");
  if (windows.size() > kMostMembers) windows.resize(kMostMembers);
  windows.erase(std::find_if(windows.begin() + 1, windows.end(),
                             [&](const WindowSpan& next) {
                               return next.id >= job.before || steady_time_of(database, next.id) >= job.until;
                             }),
                windows.end());
  return windows;
}

void forget_hour(Database& database, const WindowSpan& hour) {
  database.run("DELETE FROM markers WHERE window_id BETWEEN ? AND ?", hour.id, hour.last);
  database.run("DELETE FROM hours WHERE id = ?", hour.id);
}

void prune(Database& database, const std::vector<WindowSpan>& members, const WindowSpan& hour) {
  delete_windows(database, members.front().id, members.back().id);
  database.run("DELETE FROM markers WHERE window_id BETWEEN ? AND ?", hour.id, members.back().last);
  const auto since = database.number("SELECT since FROM windows WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 1",
                                     hour.id, hour.last);
  if (since) {
    database.run("UPDATE hours SET since = ?, summary = NULL WHERE id = ?", *since, hour.id);
  } else {
    forget_hour(database, hour);
  }
  sweep_dictionaries(database);
}

/// How many rows a rolled-up window may have, if hours are to fill half of the store at most.
std::size_t room_for(RollupLevel level, const Limits& limits) {
  const auto hours = static_cast<std::uint64_t>(std::max<Nanos>(1, limits.keep / kHour));
  const std::uint64_t rows =
      std::clamp(limits.max_size / 2 / hours / kBytesPerRolledRow, kLeastRoom, kMostRoom);
  return level == RollupLevel::hour ? rows : rows / 2;
}

Rollup::Fold fold_into_modules(Database& database, WindowId window) {
  return
      [&database, interner = DatabaseInterner(database, window), of_function = std::unordered_map<Id, Id>(),
       of_module = std::unordered_map<Id, Id>()](Id id) mutable {
        Id& folded = of_function[id];
        if (folded != 0) return folded;
        try {
          const Function function = read_function(database, id).function;
          Id& shared = of_module[module_code(function.module, function.named)];
          if (shared == 0) shared = interner.rare_functions(function.module, function.named);
          folded = shared;
        } catch (const Damaged&) {
          folded = id;
        }
        return folded;
      };
}

/// Returns how many were deleted.
std::uint64_t thin_markers(Database& database, const WindowSpan& rolled) {
  return database.run(
      "DELETE FROM markers WHERE (window_id, place) IN (SELECT window_id, place FROM markers WHERE "
      "window_id BETWEEN ? AND ? AND NOT trusted ORDER BY window_id, place LIMIT -1 OFFSET ?)",
      rolled.id, rolled.last, kMarkersPerRollup);
}

void replace_windows(Database& database, const WindowSpan& rolled, const Summary& summary,
                     const Detail& detail) {
  const Nanos steady =
      database.number("SELECT max(steady) FROM windows WHERE id BETWEEN ? AND ?", rolled.id, rolled.last)
          .value_or(0);
  delete_windows(database, rolled.id, rolled.last);
  write_window(database, rolled, steady, summary, detail);
}

/// Returns whether the sum is all that its members were.
bool roll_up(Database& database, const Limits& limits, const std::vector<WindowSpan>& members) {
  const WindowSpan& first = members.front();
  const Nanos span = span_above(first.level);
  WindowSpan rolled = first;
  rolled.level = first.level == RollupLevel::window ? RollupLevel::minute : RollupLevel::hour;
  Rollup rollup(room_for(rolled.level, limits), fold_into_modules(database, first.id));
  Summary summary;
  bool whole = true;
  for (const WindowSpan& member : members) {
    if (rollup.overfull() || round_down(member.middle(), span) != round_down(first.middle(), span)) break;
    if (member.level > first.level) break;
    if (member.id > rolled.last + 1) {
      add_stats(summary.stats, {.gaps = {{rolled.to, member.from - rolled.to, kDamagedReason}}});
    }
    try {
      const Summary part = read_summary(database, member.id);
      rollup.add(read_detail(database, member.id, Depth::stacks));
      add_summary(summary, part);
    } catch (const Damaged&) {
      add_stats(summary.stats, {.gaps = {{member.from, member.to - member.from, kDamagedReason}}});
      whole = false;
    }
    rolled.last = member.last;
    rolled.to = member.to;
  }
  const std::uint64_t thinned = std::min(thin_markers(database, rolled), summary.stats.markers);
  summary.stats.markers -= thinned;
  summary.stats.counters.markers_dropped += thinned;
  replace_windows(database, rolled, summary, rollup.finish());
  return whole && thinned == 0;
}

std::int64_t bytes_of(Database& database, WindowId first, WindowId last) {
  return database.number("SELECT sum(size) FROM windows WHERE id BETWEEN ? AND ?", first, last).value_or(0);
}

std::uint64_t page_bytes(Database& database, std::int64_t pages) {
  return static_cast<std::uint64_t>(pages * database.number("PRAGMA page_size").value_or(0));
}

}  // namespace

std::optional<MaintenanceJob> next_job(Database& database, const Limits& limits, Nanos now,
                                       std::uint64_t room) {
  const auto job = job_for_age(database, limits, now);
  return job || used_bytes(database) <= room ? job : job_for_space(database, room);
}

MaintenanceResult run_job(Database& database, const Limits& limits, const MaintenanceJob& job) {
  const WindowSpan hour = hour_of(database, job.window);
  const std::vector<WindowSpan> members = members_of(database, job, hour);
  const WindowSpan all{members.front().id, members.back().last, members.front().from, members.back().to};
  const std::int64_t bytes = bytes_of(database, all.id, all.last);
  if (job.kind == MaintenanceJob::Kind::prune) {
    prune(database, members, hour);
    return {all, static_cast<std::uint64_t>(bytes), hour.id};
  }
  const bool whole = roll_up(database, limits, members);
  if (!whole) database.run("UPDATE hours SET summary = NULL WHERE id = ?", hour.id);
  const std::int64_t saved = std::max<std::int64_t>(0, bytes - bytes_of(database, all.id, all.last));
  return {read_windows(database, all.id, all.id).at(0), static_cast<std::uint64_t>(saved),
          whole ? 0 : hour.id};
}

std::vector<WindowId> unreadable_windows(Database& database, const MaintenanceJob& job) {
  std::vector<WindowId> windows;
  for (const WindowSpan& member : members_of(database, job, hour_of(database, job.window))) {
    try {
      read_detail(database, member.id, Depth::groups);
    } catch (const Damaged&) {
      windows.push_back(member.id);
    }
  }
  return windows;
}

void abandon_windows(Database& database, const std::vector<WindowId>& windows) {
  const WindowSpan hour = hour_of(database, windows.front());
  for (const WindowId window : windows) database.run("DELETE FROM windows WHERE id = ?", window);
  database.run("UPDATE hours SET summary = NULL WHERE id = ?", hour.id);
  if (read_windows(database, hour.id, hour.last).empty()) forget_hour(database, hour);
}

std::uint64_t spare_bytes(Database& database) {
  return page_bytes(database, database.number("PRAGMA freelist_count").value_or(0));
}

std::uint64_t used_bytes(Database& database) {
  return page_bytes(database, database.number("PRAGMA page_count").value_or(0)) - spare_bytes(database);
}

}  // namespace pmc::store
