// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/retention.h"

#include <algorithm>

#include "store/local/dictionary.h"
#include "store/local/interner.h"
#include "store/local/late_joins.h"
#include "store/local/name_budget.h"
#include "store/local/rare_owners.h"
#include "store/local/rollup.h"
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
constexpr std::uint64_t kMostRoomForStacks = 75'000;
/// Instructions have a part of an hour's room for functions.
constexpr std::uint64_t kInstructionsDivisor = 10;
constexpr std::uint64_t kLeastInstructions = 100;
/// A job rolls up about so many bytes at most, since new windows wait for it. The next job adds to its
/// result.
constexpr std::int64_t kMostRolledBytes = 4U << 20U;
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

RollupLevel level_above(RollupLevel level) {
  return level == RollupLevel::window ? RollupLevel::minute : RollupLevel::hour;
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

std::uint64_t hours_kept(const Limits& limits) {
  return static_cast<std::uint64_t>(std::max<Nanos>(1, limits.keep / kHour));
}

std::size_t room_for_instructions(std::uint64_t rows) {
  return std::max(std::min(rows, kMostRoom) / kInstructionsDivisor, kLeastInstructions);
}

/// An hour can keep no stack or instruction that its minutes have lost, so those have as much room for them.
Rollup::Rooms rooms_for(RollupLevel level, const Limits& limits) {
  const std::uint64_t rows =
      std::max(limits.max_size / 2 / hours_kept(limits) / kBytesPerRolledRow, kLeastRoom);
  return {std::min(rows, kMostRoom) / (level == RollupLevel::hour ? 1 : 2),
          std::min(rows, kMostRoomForStacks), room_for_instructions(rows)};
}

/// Headroom and kept builds may leave the database five eighths of the limit, and hours are sure of half of
/// that. They get a little less, for the pages' own bytes. A piece of an hour gets the part for its `length`.
std::uint64_t bytes_for_detail_of_hour(const Limits& limits, Nanos length, const Summary& summary) {
  constexpr Nanos kShortestCharged = 5 * kMinute;
  const auto minutes =
      static_cast<std::uint64_t>(std::clamp(length + kMinute / 2, kShortestCharged, kHour) / kMinute);
  const std::uint64_t bytes = limits.max_size / 32 * 9 / hours_kept(limits) / 60 * minutes;
  // The table of hours has the summary too.
  return bytes - std::min<std::uint64_t>(bytes / 2, 2 * encode_summary(summary).size());
}

/// Folds more of a rolled-up detail until it takes about `allowed` bytes, or has the least room. Functions
/// and instructions pay first, since a stack takes fewer bytes.
std::string encode_rolled_within(Detail detail, Rollup::Rooms rooms, std::uint64_t allowed,
                                 const std::function<Detail(const Detail&, Rollup::Rooms)>& refit) {
  constexpr int kMostRounds = 6;
  std::string blob = encode_detail(detail);
  rooms.functions = std::min(rooms.functions, detail.groups.size());
  rooms.instructions =
      std::min(rooms.instructions, std::max(detail.instructions.size(), detail.operations.size()));
  for (int round = 0; round < kMostRounds && blob.size() > allowed; ++round) {
    if (std::max(rooms.functions, detail.rows.empty() ? 0 : rooms.stacks) <= kLeastRoom &&
        rooms.instructions <= kLeastInstructions)
      break;
    const auto cut = [&](std::size_t room, std::size_t least = kLeastRoom) {
      return std::max<std::size_t>(least, room * (allowed - allowed / 32) / blob.size());
    };
    if (2 * rooms.functions <= rooms.stacks || round > 1) rooms.stacks = cut(rooms.stacks);
    rooms.functions = cut(rooms.functions);
    rooms.instructions = cut(rooms.instructions, kLeastInstructions);
    detail = refit(detail, rooms);
    blob = encode_detail(detail);
  }
  return blob;
}

std::int64_t bytes_of(Database& database, WindowId first, WindowId last) {
  return database.number("SELECT sum(size) FROM windows WHERE id BETWEEN ? AND ?", first, last).value_or(0);
}

/// What an earlier job has made of the same minute or hour, if that ends just before `first`.
std::optional<WindowSpan> begun_rollup(Database& database, const WindowSpan& first, const WindowSpan& hour,
                                       Rollup::Rooms rooms) {
  const auto id = database.number("SELECT max(id) FROM windows WHERE id >= ? AND id < ?", hour.id, first.id);
  if (!id) return std::nullopt;
  const WindowSpan before = read_windows(database, *id, *id).at(0);
  const Nanos span = span_above(first.level);
  const bool fits = before.level == level_above(first.level) && before.last + 1 == first.id &&
                    round_down(before.middle(), span) == round_down(first.middle(), span);
  if (!fits) return std::nullopt;
  try {
    // A crowd that could not be folded would end this roll-up at once too.
    return read_detail(database, *id, Depth::groups).groups.size() <= rooms.functions ? std::optional(before)
                                                                                      : std::nullopt;
  } catch (const Damaged&) {
    return std::nullopt;
  }
}

/// Returns how many were deleted.
std::uint64_t thin_markers(Database& database, const WindowSpan& rolled) {
  return database.run(
      "DELETE FROM markers WHERE (window_id, place) IN (SELECT window_id, place FROM markers WHERE "
      "window_id BETWEEN ? AND ? AND NOT trusted ORDER BY window_id, place LIMIT -1 OFFSET ?)",
      rolled.id, rolled.last, kMarkersPerRollup);
}

void replace_windows(Database& database, const WindowSpan& rolled, const Summary& summary,
                     std::string_view detail) {
  const Nanos steady =
      database.number("SELECT max(steady) FROM windows WHERE id BETWEEN ? AND ?", rolled.id, rolled.last)
          .value_or(0);
  delete_windows(database, rolled.id, rolled.last);
  write_encoded_window(database, rolled, steady, summary, detail);
}

/// `first` is the first member that is due; a roll-up that was begun may come before it.
/// Returns whether the sum is all that its members were.
bool roll_up(Database& database, const Limits& limits, const std::vector<WindowSpan>& members,
             const WindowSpan& first, bool for_space) {
  const Nanos span = span_above(first.level);
  WindowSpan rolled = members.front();
  rolled.level = level_above(first.level);
  Rollup::Rooms rooms = rooms_for(rolled.level, limits);
  const std::size_t room = rooms.functions;
  DatabaseInterner interner(database, rolled.id);
  const Rollup::Fold fold = [&](Id function) { return interner.fold(function); };
  const auto comes_first = [&](Id event) {
    try {
      return counts_time(read_event(database, event));
    } catch (const Damaged&) {
      return false;
    }
  };
  const auto refit = [&](const Detail& detail, Rollup::Rooms less) {
    Rollup smaller(less, fold, comes_first);
    smaller.add(detail);
    return smaller.finish();
  };
  Rollup rollup(rooms, fold, comes_first);
  LateJoins joins(database);
  Summary summary;
  bool whole = true;
  std::int64_t bytes = 0;
  for (const WindowSpan& member : members) {
    if (rollup.overfull() || round_down(member.middle(), span) != round_down(first.middle(), span)) break;
    if (member.id > first.id && (member.level > first.level || bytes > kMostRolledBytes)) break;
    bytes += bytes_of(database, member.id, member.id);
    if (member.id > rolled.last + 1) {
      add_stats(summary.stats, {.gaps = {{rolled.to, member.from - rolled.to, kDamagedReason}}});
    }
    try {
      const Summary part = joins.summary(member.id);
      rollup.add(joins.detail(member.id, Depth::all));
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
    rooms = {most, most, room_for_instructions(most)};
    detail = refit(detail, rooms);
    whole = false;
  }
  const Nanos charged = for_space ? members.back().to - members.front().from : kHour;
  const std::uint64_t allowed =
      rolled.level == RollupLevel::hour ? bytes_for_detail_of_hour(limits, charged, summary) : UINT64_MAX;
  const std::string blob = encode_rolled_within(std::move(detail), rooms, allowed, refit);
  interner.save();
  replace_windows(database, rolled, summary, blob);
  return whole && thinned == 0;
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
  std::vector<WindowSpan> members = members_of(database, job, hour);
  const WindowSpan first = members.front();
  if (job.kind == MaintenanceJob::Kind::roll_up) {
    if (const auto begun = begun_rollup(database, first, hour, rooms_for(level_above(first.level), limits)))
      members.insert(members.begin(), *begun);
  }
  const WindowSpan all{members.front().id, members.back().last, members.front().from, members.back().to};
  const std::int64_t bytes = bytes_of(database, all.id, all.last);
  if (job.kind == MaintenanceJob::Kind::prune) {
    prune(database, members, hour);
    return {all, static_cast<std::uint64_t>(bytes), hour.id};
  }
  const bool whole = roll_up(database, limits, members, first, job.for_space);
  if (!whole) database.run("UPDATE hours SET summary = NULL WHERE id = ?", hour.id);
  const std::int64_t saved = std::max<std::int64_t>(0, bytes - bytes_of(database, all.id, all.last));
  const WindowSpan rolled = read_windows(database, all.id, all.id).at(0);
  return {
      {first.id, rolled.last, first.from, rolled.to}, static_cast<std::uint64_t>(saved), whole ? 0 : hour.id};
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
