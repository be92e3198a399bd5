// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/ageing.h"

#include <algorithm>
#include <map>

#include "base/os/clock.h"
#include "store/local/tables.h"

namespace pmc::store {
namespace {

/// Each may take a page of the log, and the disk may be nearly full.
constexpr std::size_t kDatedAtOnce = 64;
/// Keeps the sums of a damaged store's times from overflowing.
constexpr Nanos kGreatestAge = 3650 * kDay;

Nanos time_between(WallTime from, WallTime to) {
  Nanos length = 0;
  return __builtin_sub_overflow(to, from, &length) ? 0 : std::clamp<Nanos>(length, 0, kGreatestAge);
}

}  // namespace

StoreClock::StoreClock(Database& database, Nanos opened) : database_(&database), opened_(opened) {
  const bool started = database.number("SELECT 1 FROM sqlite_master WHERE name = 'age'").has_value();
  const auto saved = started ? database.number("SELECT now FROM age") : std::nullopt;
  // Only differences matter, so any start will do. This one keeps `steady` near the window's date.
  at_opening_ = now_ = saved_ = saved.value_or(os::wall_now());
  find_undated(saved ? database.number("SELECT last_dated FROM age").value_or(0) : 0);
}

// A window is at least as old as the time that its host sampled after it, which was measured on the
// monotonic clock. Dates can only lower that figure; they matter where two recordings ran at once.
// Nothing orders one replayed stream against another, so each of those counts as just ended.
void StoreClock::find_undated(WindowId last_dated) {
  struct Later {
    Nanos sampled = 0;
    WallTime newest = INT64_MIN;
  };
  using Sequence = std::pair<std::string, RunId>;
  std::map<RunId, Sequence> sequence_of;
  for (const StoredRun& stored : read_runs(*database_)) {
    sequence_of[stored.id] = {stored.run.host, stored.replayed ? stored.id : kNoRun};
  }
  std::map<Sequence, Later> sequences;
  std::vector<WindowSpan> hours = read_hours(*database_);
  std::ranges::reverse(hours);
  for (const WindowSpan& hour : hours) {
    if (hour.last <= last_dated) break;
    // A marker between runs is as old as the run that follows it.
    const Nanos following = undated_.empty() ? now_ : undated_.front().steady;
    Later& later = sequences[sequence_of[hour.run]];
    std::vector<WindowSpan> windows;
    try {
      windows = read_windows(*database_, std::max(hour.id, last_dated + 1), hour.last);
    } catch (const Damaged&) {
      continue;
    }
    std::ranges::reverse(windows);
    for (const WindowSpan& window : windows) {
      if (hour.run == kNoRun) {
        undated_.push_front({window.id, following});
        continue;
      }
      later.newest = std::max(later.newest, window.to);
      undated_.push_front({window.id, now_ - std::min(later.sampled, time_between(window.to, later.newest))});
      later.sampled = std::min(kGreatestAge, later.sampled + time_between(window.from, window.to));
    }
  }
}

Nanos StoreClock::advance_to(Nanos monotonic) {
  const Nanos shown = at_opening_ + std::max<Nanos>(0, monotonic - opened_);
  now_ = std::max(now_, shown);
  return shown;
}

void StoreClock::save() {
  const WindowId last_dated =
      dating_ < undated_.size()
          ? undated_[dating_].id - 1
          : database_->number("SELECT last FROM hours ORDER BY id DESC LIMIT 1").value_or(0);
  database_->run("CREATE TABLE IF NOT EXISTS age (now INTEGER NOT NULL, last_dated INTEGER NOT NULL)");
  database_->run("INSERT OR REPLACE INTO age (rowid, now, last_dated) VALUES (1, ?, ?)", now_, last_dated);
}

void StoreClock::date_some() {
  for (dating_ = 0; dating_ < std::min(singly_ ? 1 : kDatedAtOnce, undated_.size()); ++dating_) {
    database_->run("UPDATE windows SET steady = ? WHERE id = ?", undated_[dating_].steady,
                   undated_[dating_].id);
  }
}

void StoreClock::avoid_damage() {
  if (std::exchange(singly_, true)) undated_.pop_front();
}

void StoreClock::committed() {
  undated_.erase(undated_.begin(), undated_.begin() + static_cast<std::ptrdiff_t>(std::exchange(dating_, 0)));
  saved_ = now_;
}

}  // namespace pmc::store
