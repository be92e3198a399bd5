// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/clock.h"
#include "store/arrears.h"
#include "store/folder.h"
#include "store/journal.h"
#include "store/retention.h"
#include "store/schema.h"

namespace pmc::store {
namespace {

constexpr std::uint64_t kLargestReserve = 8U << 20U;
// Parts of the size limit.
constexpr std::uint64_t kReserveDivisor = 16;
constexpr std::uint64_t kReportsDivisor = 16;
constexpr std::uint64_t kHeadroomDivisor = 8;  ///< For the next window, the log and spare pages.
constexpr std::uint64_t kSpareDivisor = 32;

/// Reading two clocks is not atomic, so a smaller change of their difference is no step.
constexpr Nanos kSmallestStep = kSecond;
constexpr std::size_t kRememberedSteps = 16;

const Limits& checked(const Limits& limits) {
  if (limits.max_size < kSmallestStore) {
    throw UsageError(fmt::format("a store needs more than {} bytes", limits.max_size),
                     fmt::format("give --max-size at least {}KiB", kSmallestStore >> 10U));
  }
  if (limits.keep <= 0) throw UsageError("a store cannot keep nothing", "give --keep a time such as 30d");
  return limits;
}

}  // namespace

Nanos wall_clock_offset() {
  return os::wall_now() - os::read_clock(CLOCK_BOOTTIME);
}

class Writer::State {
 public:
  State(const std::string& dir, const Limits& limits, std::function<Nanos()> clock_offset)
      : dir_(dir),
        limits_(checked(limits)),
        clock_offset_(std::move(clock_offset)),
        database_(open_for_writing(dir)),
        journal_(*database_),
        reserve_(dir),
        seen_offset_(clock_offset_()),
        slip_(database_->number("SELECT slip FROM clock").value_or(0)),
        slips_{slip_} {
    reserve_.hold(reserve_size());
  }

  void set_limits(const Limits& limits) { limits_ = checked(limits); }

  RunId begin_run(const Run& run) {
    slips_ = {follow_clock()};
    ended_ = run.started;
    steady_end_ = run.started - slip_;
    const RunId id = journal_.begin_run(run);
    attempt([&] { write([&] { journal_.save_run(); }); });
    return id;
  }

  bool append(const Window& window) {
    ended_ = window.from + window.duration;
    const Nanos slip = slip_of(window);
    steady_end_ = ended_ - slip;
    const bool stored = attempt([&] {
      if (!reserve_.hold(reserve_size())) {
        throw DiskFull("the disk that holds " + database_->path() + " is full", "free some space on it");
      }
      write([&] { journal_.add(window, arrears_.owed(), slip); });
    });
    if (stored) {
      arrears_ = {};
      health_.problem.clear();
      disk_full_ = false;
      ++health_.windows_stored;
    } else {
      health_.samples_dropped += arrears_.add(window, disk_full_ ? "the disk was full" : "the store failed");
      ++health_.windows_dropped;
    }
    return stored;
  }

  void end_run() {
    const auto save = [&] {
      if (arrears_.any()) journal_.add({.from = arrears_.owed().from}, arrears_.owed(), slip_);
      journal_.save_end(ended_);
    };
    if (attempt([&] { write_with_reserve(save); })) arrears_ = {};
    empty_log();
  }

  void append_markers(const std::vector<Marker>& markers) {
    if (markers.empty()) return;
    if (!attempt([&] { write([&] { journal_.add_between_runs(markers, follow_clock()); }); })) {
      arrears_.add_markers(markers);
    }
  }

  bool maintain(WallTime now) {
    bool more = false;
    attempt([&] { more = maintain_once(now - follow_clock()); });
    return more;
  }

  [[nodiscard]] Health health() const {
    Health health = health_;
    health.bytes = folder_size(dir_);
    try {
      health.oldest = database_->number("SELECT since FROM hours ORDER BY id LIMIT 1").value_or(0);
    } catch (const Error& error) {
      health.problem = error.what();
    }
    return health;
  }

 private:
  /// Returns the sum of the clock's steps so far.
  Nanos follow_clock() {
    const Nanos step = clock_offset_() - seen_offset_;
    if (std::abs(step) >= kSmallestStep) {
      seen_offset_ += step;
      slip_ += step;
      if (slips_.size() == kRememberedSteps) slips_.erase(slips_.begin());
      slips_.push_back(slip_);
    }
    return slip_;
  }

  /// A window may have waited in a queue since before a step. It was dated under the slip that
  /// makes it follow the one before.
  Nanos slip_of(const Window& window) {
    follow_clock();
    return std::ranges::min(slips_, {},
                            [&](Nanos slip) { return std::abs(window.from - slip - steady_end_); });
  }

  [[nodiscard]] std::uint64_t reserve_size() const {
    return limits_.reserve
               ? std::min(kLargestReserve, std::min(limits_.max_size, disk_size(dir_)) / kReserveDivisor)
               : 0;
  }

  bool attempt(const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (const std::exception& error) {
      disk_full_ = dynamic_cast<const DiskFull*>(&error) != nullptr;
      health_.problem = error.what();
      journal_.close_hour();
      return false;
    }
  }

  /// One transaction. Copying the log back at once keeps it short, and syncs both files.
  void write(const std::function<void()>& change) {
    Transaction transaction(*database_);
    change();
    database_->run("UPDATE clock SET slip = ?1 WHERE slip != ?1", slip_);
    transaction.commit();
    try {
      database_->run("PRAGMA wal_checkpoint(PASSIVE)");
    } catch (const Error&) {
      return;  // The change is safe in the log, and a later write copies it.
    }
  }

  void write_with_reserve(const std::function<void()>& change) {
    try {
      write(change);
    } catch (const DiskFull&) {
      journal_.close_hour();
      reserve_.release();
      empty_log();
      write(change);
      empty_log();
      reserve_.hold(reserve_size());
    }
  }

  /// Gives the log's space back, unless a query is using it or the disk is too full.
  void empty_log() {
    attempt([&] { database_->truncate_log(); });
  }

  /// How many bytes the database may fill.
  std::uint64_t room() {
    const std::uint64_t size = folder_size(dir_);
    // A disk that others have filled is no reason to delete history. One that the store fills is.
    if (disk_full_ && size > disk_size(dir_) / 2) disk_limit_ = std::min(disk_limit_, size);
    const std::uint64_t limit = std::min(limits_.max_size, disk_limit_);
    const std::uint64_t ours = used_bytes(*database_) + spare_bytes(*database_) + log_size(database_->path());
    const std::uint64_t others = size - std::min(size, ours);
    return limit - std::min(limit, limit / kHeadroomDivisor + others);
  }

  void carry_out(const Chore& chore) {
    try {
      write_with_reserve([&] { journal_.close_hour(do_chore(*database_, limits_, chore)); });
    } catch (const Damaged&) {
      const std::vector<WindowId> unreadable = unreadable_windows(*database_, chore);
      if (unreadable.empty()) throw;
      journal_.close_hour();
      write_with_reserve([&] { abandon_windows(*database_, unreadable); });
    }
  }

  /// Gives some of the database's unused pages back to the disk, and returns whether it did.
  bool shrink(std::uint64_t allowed) {
    const std::uint64_t before = spare_bytes(*database_);
    if (before <= allowed) return false;
    try {
      write_with_reserve([&] { database_->run("PRAGMA incremental_vacuum(256)"); });
    } catch (const Damaged&) {
      return false;  // A damaged page cannot be moved. The unused ones will be used again.
    }
    return spare_bytes(*database_) < before;
  }

  bool maintain_once(WallTime steady_now) {
    if (limits_.keep == Limits::none().keep && limits_.max_size == Limits::none().max_size) return false;
    if (const auto chore = next_chore(*database_, limits_, steady_now, room())) {
      carry_out(*chore);
      return true;
    }
    const std::uint64_t limit = std::min(limits_.max_size, disk_limit_);
    if (shrink(disk_full_ ? 0 : std::min(kLargestReserve, limit / kSpareDivisor))) return true;
    // Files are dated by the wall clock, so a report stays at least while its run's windows do.
    const WallTime oldest = database_->number("SELECT min(since) FROM hours").value_or(INT64_MAX);
    prune_reports(dir_, std::min(oldest, std::max<WallTime>(0, steady_now + slip_) - limits_.keep),
                  limit / kReportsDivisor);
    if (disk_full_ || log_size(database_->path()) > limit / kSpareDivisor) empty_log();
    return false;
  }

  std::string dir_;
  Limits limits_;
  std::function<Nanos()> clock_offset_;
  std::unique_ptr<Database> database_;
  Journal journal_;
  Reserve reserve_;
  Arrears arrears_;
  Health health_;
  Nanos seen_offset_;
  Nanos slip_;
  std::vector<Nanos> slips_;  ///< What slip_ has lately been in this run.
  WallTime steady_end_ = 0;
  WallTime ended_ = 0;
  bool disk_full_ = false;
  std::uint64_t disk_limit_ = UINT64_MAX;  ///< The size at which the store filled its disk.
};

Writer::Writer(const std::string& dir, const Limits& limits, std::function<Nanos()> clock_offset)
    : state_(std::make_unique<State>(dir, limits, std::move(clock_offset))) {}

Writer::~Writer() = default;

void Writer::set_limits(const Limits& limits) {
  state_->set_limits(limits);
}

RunId Writer::begin_run(const Run& run) {
  return state_->begin_run(run);
}

bool Writer::append(const Window& window) {
  return state_->append(window);
}

void Writer::end_run() {
  state_->end_run();
}

void Writer::append_markers(const std::vector<Marker>& markers) {
  state_->append_markers(markers);
}

bool Writer::maintain(WallTime now) {
  return state_->maintain(now);
}

Health Writer::health() const {
  return state_->health();
}

}  // namespace pmc::store
