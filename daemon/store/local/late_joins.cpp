// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/late_joins.h"

#include <map>

#include "store/local/dictionary.h"
#include "store/local/dictionary_use.h"
#include "store/local/tables.h"

namespace pmc::store {
namespace {

/// One step rewrites windows until it has reached one of these. A name that is days late must not
/// hold up the next window.
constexpr int kMostRewrittenWindows = 64;
constexpr std::size_t kMostRewrittenBytes = 1U << 20U;

FindJoin joins_in(Database& database) {
  return [&database](Id function) -> std::optional<Join> {
    Statement row =
        database.query("SELECT target, shift, from_code, to_code FROM joins WHERE function = ?", function);
    if (!row.step()) return std::nullopt;
    return Join{static_cast<Id>(row.number(0)), static_cast<std::uint64_t>(row.number(1)),
                static_cast<Id>(row.number(2)), static_cast<Id>(row.number(3))};
  };
}

/// The IDs of the first and the last window of the joins that begin at `from` or later, if there are any.
std::optional<std::pair<WindowId, WindowId>> joined_range(Database& database, WindowId from = INT64_MIN) {
  Statement row = database.query("SELECT min(first), max(last) FROM joins WHERE first >= ?", from);
  if (!row.step() || row.is_null(0)) return std::nullopt;
  // A rolled-up window has the ID of the first that it replaces.
  const WindowId first =
      database.number("SELECT max(id) FROM windows WHERE id <= ?", row.number(0)).value_or(row.number(0));
  return std::pair(first, row.number(1));
}

/// Returns the transfers, or nothing if the window stays as it is. A damaged one does.
std::optional<std::vector<Transfer>> rewrite_window(Database& database, WindowId window,
                                                    std::size_t& bytes_read) {
  std::string detail;
  std::string summary;
  std::int64_t bytes_before = 0;
  std::optional<std::vector<Transfer>> transfers;
  try {
    Statement row =
        database.query("SELECT detail, summary FROM details JOIN windows USING (id) WHERE id = ?", window);
    if (!row.step()) return std::nullopt;
    detail = row.text(0);
    bytes_before = std::ssize(detail) + std::ssize(row.bytes(1));
    bytes_read += detail.size();
    transfers = join_encoded(detail, joins_in(database));
    if (!transfers) return std::nullopt;
    Summary sum = decode_summary(row.bytes(1));
    apply_transfers(sum, *transfers);
    summary = encode_summary(sum);
  } catch (const Damaged&) {
    return std::nullopt;
  }
  database.run("UPDATE details SET detail = ? WHERE id = ?", Blob{detail}, window);
  database.run("UPDATE windows SET summary = ?, size = max(0, size + ?) WHERE id = ?", Blob{summary},
               std::ssize(detail) + std::ssize(summary) - bytes_before, window);
  return transfers;
}

void rewrite_hour(Database& database, WindowId hour, const std::vector<Transfer>& transfers) {
  std::string blob;
  try {
    Statement row = database.query("SELECT summary FROM hours WHERE id = ?", hour);
    if (!row.step() || row.is_null(0)) return;
    Summary summary = decode_summary(row.bytes(0));
    apply_transfers(summary, transfers);
    blob = encode_summary(summary);
  } catch (const Damaged&) {
    blob.clear();  // Queries add up its windows.
  }
  database.run("UPDATE hours SET summary = nullif(?, x'') WHERE id = ?", Blob{blob}, hour);
}

/// Takes the joins that begin at `from` or later one step on.
void rewrite_from(Database& database, WindowId from, const HourChanged& changed) {
  const auto range = joined_range(database, from);
  if (!range) return;
  const auto [first, last] = *range;
  const auto first_from = [&](WindowId id) {
    return database.number("SELECT min(id) FROM windows WHERE id >= ?", id).value_or(INT64_MAX);
  };
  std::map<WindowId, std::vector<Transfer>> of_hour;
  std::size_t bytes = 0;
  WindowId next = first_from(first);
  for (int done = 0; next <= last && done < kMostRewrittenWindows && bytes < kMostRewrittenBytes; ++done) {
    if (const auto transfers = rewrite_window(database, next, bytes); transfers && !transfers->empty()) {
      std::vector<Transfer>& all = of_hour[hour_of(database, next).id];
      all.insert(all.end(), transfers->begin(), transfers->end());
    }
    next = first_from(next + 1);
  }
  for (const auto& [hour, transfers] : of_hour) {
    rewrite_hour(database, hour, transfers);
    if (changed) changed(hour, transfers);
  }
  database.run("DELETE FROM functions WHERE id IN (SELECT function FROM joins WHERE first >= ? AND last < ?)",
               from, next);
  database.run("DELETE FROM joins WHERE first >= ? AND last < ?", from, next);
  database.run("UPDATE joins SET first = ?2 WHERE first >= ?1 AND first < ?2", from, next);
}

struct PendingKind {
  const char* modules;  ///< The query for their IDs.
  std::uint64_t size;   ///< Of the functions that wait.
  std::size_t most_modules;
  std::size_t most_offsets;
};

void add_pending(Database& database, const PendingKind& kind, std::vector<PendingModule>& pending) {
  const std::size_t end = pending.size() + kind.most_modules;
  std::size_t offsets_left = kind.most_offsets;
  for (Statement modules = database.query(kind.modules);
       pending.size() < end && offsets_left > 0 && modules.step();) {
    const auto id = static_cast<Id>(modules.number(0));
    std::vector<std::uint64_t> offsets;
    Statement starts = database.query(
        "SELECT DISTINCT start FROM functions WHERE module = ? AND flags = 0 AND size = ? LIMIT ?", id,
        kind.size, offsets_left);
    while (starts.step()) offsets.push_back(static_cast<std::uint64_t>(starts.number(0)));
    offsets_left -= offsets.size();
    if (!offsets.empty()) pending.push_back({read_stored_module(database, id).first, std::move(offsets)});
  }
}

}  // namespace

bool LateJoins::concern(WindowId window) {
  if (!std::exchange(looked_, true)) {
    try {
      if (const auto range = joined_range(*database_)) std::tie(first_, last_) = *range;
    } catch (const Damaged&) {
      return false;  // The code stays as it was stored, without its names.
    }
  }
  return first_ <= window && window <= last_;
}

bool LateJoins::concern_hour(WindowId hour) {
  return concern(hour) || (hour < first_ && first_ <= last_ && hour_of(*database_, first_).id == hour);
}

Summary LateJoins::summary(WindowId window) {
  Summary summary = read_summary(*database_, window);
  if (concern(window))
    apply_transfers(
        summary, transfers_of(read_detail(*database_, window, Depth::groups).groups, joins_in(*database_)));
  return summary;
}

Detail LateJoins::detail(WindowId window, Depth depth) {
  Detail detail = read_detail(*database_, window, depth);
  if (concern(window)) apply_joins(detail, joins_in(*database_));
  return detail;
}

void rewrite_joined_windows(Database& database, const HourChanged& changed) {
  if (!database.number("SELECT 1 FROM joins")) return;
  rewrite_from(database, database.number("SELECT max(id) FROM windows").value_or(0) - kPromptWindows,
               changed);
  // Joins that are under way are finished first, or a stream of older ones would keep them all from ending.
  const auto under_way = database.number(
      "SELECT min(first) FROM joins JOIN functions ON functions.id = function WHERE first > ifnull(since, "
      "0)");
  rewrite_from(database, under_way.value_or(INT64_MIN), changed);
}

std::vector<PendingModule> read_pending_modules(Database& database) {
  static_assert(kPendingFlag == 1 && static_cast<int>(ModuleKind::jit) == 5);
  std::vector<PendingModule> pending;
  add_pending(database,
              {"SELECT id FROM modules WHERE flags & 1 AND bytes > 0 ORDER BY id DESC", 0, 4096, 262'144},
              pending);
  add_pending(database,
              {"SELECT id FROM modules WHERE kind = 5 AND bytes > 0 ORDER BY id DESC", 1, 1024, 65'536},
              pending);
  return pending;
}

}  // namespace pmc::store
