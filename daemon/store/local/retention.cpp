// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/retention.h"

#include <algorithm>

#include "store/local/interner.h"
#include "store/local/late_joins.h"
#include "store/local/name_budget.h"
#include "store/local/rare_owners.h"
#include "store/local/rollup.h"
#include "store/local/tables.h"

#include "store/local/tables.h"

namespace pmc::store {
namespace {

/// When space is short, windows and minutes may each keep this part of it. Hours get the rest.
constexpr std::uint64_t kFineLevelDivisor = 4;

/// One window may take this part of the size limit.
constexpr std::uint64_t kWindowDivisor = 32;
/// In a store that is half full, it may take no more than these together. A sample with an ordinary stack
/// takes a few bytes.
constexpr std::uint64_t kAssuredWindowBytes = 64U << 10U;
constexpr std::uint64_t kMostBytesPerSample = 32;

/// A roll-up that has no more groups by module than this keeps all owners and modules apart.
constexpr std::size_t kAssuredGroups = 2000;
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
  // Names take their room from the fine levels, so that they never cause history to be deleted.
  const DictionaryUse names(database);
  const std::uint64_t part = room / kFineLevelDivisor;
  const std::uint64_t allowed =
      part - std::min(part - part / 8, (names.function_bytes() + names.other_bytes()) / 2);
  for (const RollupLevel level : {RollupLevel::window, RollupLevel::minute}) {
    Statement row = database.query(
        "SELECT min(id), sum(size) FROM windows INDEXED BY windows_by_age WHERE level = ?", level);
    if (row.step() && row.number(0) != newest && static_cast<std::uint64_t>(row.number(1)) > allowed) {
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
bool roll_up(Database& database, const Limits& limits, const std::vector<WindowSpan>& members,
             bool for_space) {
  const WindowSpan& first = members.front();
  const Nanos span = span_above(first.level);
  WindowSpan rolled = first;
  rolled.level = first.level == RollupLevel::window ? RollupLevel::minute : RollupLevel::hour;
  const std::size_t room = room_for(rolled.level, limits);
  DatabaseInterner interner(database, first.id);
  const Rollup::Fold fold = [&](Id function) { return interner.fold(function); };
  Rollup rollup(room, fold);
  LateJoins joins(database);
  Summary summary;
  bool whole = true;
  for (const WindowSpan& member : members) {
    if (rollup.overfull() || round_down(member.middle(), span) != round_down(first.middle(), span)) break;
    if (member.level > first.level) break;
    if (member.id > rolled.last + 1) {
      add_stats(summary.stats, {.gaps = {{rolled.to, member.from - rolled.to, kDamagedReason}}});
    }
    try {
      const Summary part = joins.summary(member.id);
      rollup.add(joins.detail(member.id, Depth::stacks));
      add_summary(summary, part);
      if (joins.concern(member.id)) whole = false;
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
  Detail detail = rollup.finish();
  if (for_space && summary.groups.size() > std::max(kAssuredGroups, 2 * room)) {
    // Such a crowd ends the roll-up early, so it gets the room of the time that it covers.
    const auto covered =
        static_cast<std::size_t>(std::clamp(rolled.to - rolled.from, Nanos{0}, span) / kSecond);
    const std::size_t most =
        std::max<std::size_t>(kLeastRoom, room * covered / static_cast<std::size_t>(span / kSecond));
    merge_rare_owners(database, interner, most, summary, detail);
    Rollup merged(most, fold);
    merged.add(detail);
    detail = merged.finish();
    whole = false;
  }
  interner.save();
  replace_windows(database, rolled, summary, detail);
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
                                       std::uint64_t room, std::uint64_t shared_size) {
  if (const auto job = job_for_age(database, limits, now)) return job;
  if (functions_over_share(database, shared_size))
    return MaintenanceJob{.kind = MaintenanceJob::Kind::cut_back_functions, .shared_size = shared_size};
  return used_bytes(database) <= room ? std::nullopt : job_for_space(database, room);
}

MaintenanceResult run_job(Database& database, const Limits& limits, const MaintenanceJob& job) {
  if (job.kind == MaintenanceJob::Kind::cut_back_functions) {
    const CutBack cut = cut_back_functions(database, job.shared_size);
    return {.bytes = cut.bytes, .functions = cut.functions};
  }
  const WindowSpan hour = hour_of(database, job.window);
  const std::vector<WindowSpan> members = members_of(database, job, hour);
  const WindowSpan all{members.front().id, members.back().last, members.front().from, members.back().to};
  const std::int64_t bytes = bytes_of(database, all.id, all.last);
  if (job.kind == MaintenanceJob::Kind::prune) {
    prune(database, members, hour);
    return {all, static_cast<std::uint64_t>(bytes), hour.id};
  }
  const bool whole = roll_up(database, limits, members, job.for_space);
  if (!whole) database.run("UPDATE hours SET summary = NULL WHERE id = ?", hour.id);
  const std::int64_t saved = std::max<std::int64_t>(0, bytes - bytes_of(database, all.id, all.last));
  return {read_windows(database, all.id, all.id).at(0), static_cast<std::uint64_t>(saved),
          whole ? 0 : hour.id};
}

std::vector<WindowId> unreadable_windows(Database& database, const MaintenanceJob& job) {
  std::vector<WindowId> windows;
  if (job.kind == MaintenanceJob::Kind::cut_back_functions) return windows;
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

std::uint64_t room_for_detail(Database& database, std::uint64_t max_size, const Detail& detail) {
  const std::uint64_t most = max_size / kWindowDivisor;
  if (used_bytes(database) <= max_size / 2) return most;
  std::uint64_t samples = 0;
  for (const Group& group : detail.groups) samples += group.amount.samples;
  for (const StoredOperation& operation : detail.operations) samples += operation.amount.samples;
  return std::min(most, kAssuredWindowBytes + kMostBytesPerSample * samples);
}

std::uint64_t spare_bytes(Database& database) {
  return page_bytes(database, database.number("PRAGMA freelist_count").value_or(0));
}

std::uint64_t used_bytes(Database& database) {
  return page_bytes(database, database.number("PRAGMA page_count").value_or(0)) - spare_bytes(database);
}

}  // namespace pmc::store
