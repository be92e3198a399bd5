// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/local/writer.h"
#include "store/local/builds.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "store/local/interner.h"
#include "store/local/late_joins.h"
#include "store/local/readable_rows.h"
#include "store/local/schema.h"
#include "store/local/tables.h"

namespace pmc::store {
namespace {

// Parts of the size limit.
constexpr std::uint64_t kReserveDivisor = 16;
constexpr std::uint64_t kReportsDivisor = 16;
constexpr std::uint64_t kMarkersDivisor = 16;  ///< For untrusted ones, when space is short.
constexpr std::uint64_t kHeadroomDivisor = 8;  ///< For the next window, the log and spare pages.
constexpr std::uint64_t kSpareDivisor = 32;
constexpr std::uint64_t kSideFilesDivisor = 2;  ///< Logs and reports never take more from the history.

/// A transaction puts a page or two of each table and index into the log, however small the store is.
constexpr std::uint64_t kLeastLogBytes = 80U << 10U;

const Limits& checked(const Limits& limits) {
  if (limits.max_size < kSmallestStore) {
    throw UsageError(fmt::format("a store needs more than {} bytes", limits.max_size),
                     fmt::format("give --max-size at least {}KiB", kSmallestStore >> 10U));
  }
  if (limits.keep <= 0) throw UsageError("a store cannot keep nothing", "give --keep a time such as 30d");
  return limits;
}

}  // namespace

Writer::Writer(const std::string& dir, const Limits& limits, Nanos now, std::function<void()> check_folder)
    : dir_(dir),
      limits_(checked(limits)),
      check_folder_(std::move(check_folder)),
      reserve_(dir),
      loss_file_(dir),
      now_(now) {
  open_at_start();
  reserve_.hold(reserve_size());
  if (limits_.reserve) recover_losses();
}

Writer::~Writer() {
  if (files_ && !files_->change().empty()) close();
}

void Writer::set_limits(const Limits& limits) {
  limits_ = checked(limits);
}

RunId Writer::begin_run(const Run& run, bool replayed) {
  store_losses();
  ended_ = run.started;
  run_ = {.id = std::max(run_.id, last_run_of(run_starts_)) + 1, .run = run, .replayed = replayed};
  run_is_open_ = true;
  run_starts_[run_.id] = run.started;
  if (journal_) journal_->set_run(run_);
  attempt([&] { write([&] { journal_->save_run(); }); });
  return run_.id;
}

void Writer::resume_run(RunId run, WallTime reached) {
  ended_ = reached;
  run_is_open_ = true;
  if (run != run_.id) {
    run_ = lost_run(run, reached);
    for (StoredRun& stored : database_ ? readable_runs(*database_) : std::vector<StoredRun>()) {
      if (stored.id == run) run_ = std::move(stored);
    }
  }
  if (journal_) journal_->set_run(run_);
}

bool Writer::append(const Window& window, WindowId replaced) {
  ended_ = window.from + window.duration;
  now_ = window.monotonic_from + window.duration;
  const std::uint64_t repairs = health_.repairs;
  const bool stored = attempt([&] {
    if (is_short_of_ids(*database_)) {
      close();
      set_aside("has used up its IDs for names");
    }
    // The ID would name another window in another database.
    if (replaced != 0 && health_.repairs != repairs) throw Error(health_.last_repair, "run this again");
    if (const int error = reserve_.hold(reserve_size()); error == ENOSPC || error == EDQUOT) {
      throw_if_disk_failed(database_->path(), error);
    }
    const Nanos steady = clock_ ? clock_->advance_to(now_) : ended_;
    write([&] {
      if (replaced != 0) journal_->remove(replaced);
      journal_->add(window, pending_losses_.window(), steady, shared_size());
    });
  });
  if (stored) {
    marker_budget_->add(window.markers);
    forget_losses();
    health_.problem.clear();
    disk_full_ = false;
    ++health_.windows_stored;
  } else {
    health_.samples_dropped += pending_losses_.add(window, gap_reason_);
    ++health_.windows_dropped;
    save_losses();
    if (disk_full_) fit_the_disk();
  }
  return stored;
}

void Writer::break_hour() {
  if (journal_) journal_->close_hour();
}

void Writer::end_run() {
  const auto save = [&] {
    if (pending_losses_.any()) add_losses();
    journal_->save_end(ended_);
  };
  if (attempt([&] { write_with_reserve(save); })) forget_losses();
  run_is_open_ = false;
  attempt([&] { empty_log(); });
}

bool Writer::append_markers(const std::vector<Marker>& markers, Nanos now) {
  if (markers.empty()) return true;
  now_ = now;
  const bool stored = attempt([&] {
    const Nanos steady = clock_ ? clock_->advance_to(now) : markers.back().time;
    write([&] { journal_->add_between_runs(markers, steady); });
    marker_budget_->add(markers);
  });
  if (!stored) pending_losses_.add_markers(markers);
  return stored;
}

bool Writer::maintain(Nanos now) {
  if (keeps_everything()) return false;
  now_ = now;
  if (!run_is_open_) store_losses();
  bool more = false;
  attempt([&] {
    if (clock_) clock_->advance_to(now);
    more = maintain_once();
  });
  return more;
}

std::vector<PendingModule> Writer::pending_modules() {
  std::vector<PendingModule> pending;
  attempt([&] { pending = read_pending_modules(*database_); });
  return pending;
}

std::optional<std::vector<Module>> Writer::modules() try {
  if (!database_ || !damaged_files_.empty()) return std::nullopt;
  std::vector<Module> modules;
  for (Statement rows = database_->query("SELECT identity FROM modules"); rows.step();)
    modules.push_back({.identity = rows.text(0)});
  return modules;
} catch (const Error&) {
  return std::nullopt;  // The next write meets that too, and deals with it.
}

std::vector<Pruning> Writer::take_prunings() {
  return std::exchange(prunings_, {});
}

Health Writer::health() const {
  Health health = health_;
  for (const DamagedFile& file : damaged_files_) health.damaged_files.push_back(file.path);
  health.damaged_bytes = damaged_bytes();
  health.bytes = database_bytes(dir_) + side_bytes() + builds_bytes_ + health.damaged_bytes;
  return health;
}

std::uint64_t Writer::reserve_size() const {
  return limits_.reserve
             ? std::min(kLargestReserve, std::min(limits_.max_size, disk_size(dir_)) / kReserveDivisor)
             : 0;
}

bool Writer::keeps_everything() const {
  return limits_.keep == Limits::none().keep && limits_.max_size == Limits::none().max_size;
}

void Writer::write(const std::function<void()>& change) {
  try {
    // Readers go by the file, so a write must meet any damage that would hide it from them.
    database_->drop_cache();
    database_->run("BEGIN IMMEDIATE");
    database_->number("SELECT sum(length(sql)) FROM sqlite_master");
    database_->limit_growth();
    if (clock_) clock_->begin();
    change();
    if (clock_) clock_->save();
    database_->run("COMMIT");
  } catch (...) {
    database_->roll_back();
    throw;
  }
  if (clock_) clock_->committed();
  try {
    database_->run("PRAGMA wal_checkpoint(PASSIVE)");
  } catch (const Error&) {
    return;  // The change is safe in the log, and a later write copies it.
  }
}

void Writer::write_with_reserve(const std::function<void()>& change) {
  try {
    write(change);
  } catch (const DiskFull&) {
    journal_->close_hour();
    reserve_.release();
    empty_log();
    write(change);
    empty_log();
    reserve_.hold(reserve_size());
  }
}

void Writer::empty_log() {
  try {
    database_->truncate_log();
  } catch (const DiskFailure& error) {
    note_failure(error);
  }
}

std::uint64_t Writer::side_bytes() const {
  std::uint64_t bytes = reserve_.size() + loss_file_.size() + daemon_log_bytes(dir_);
  for (const ReportFile& report : list_reports(dir_, run_starts_)) bytes += report.size;
  return bytes;
}

void Writer::fit_the_disk() {
  const std::uint64_t size = database_bytes(dir_) + side_bytes() + damaged_bytes();
  if (size > disk_size(dir_) / 2) disk_limit_ = std::min(disk_limit_, size);
}

std::uint64_t Writer::size_limit() const {
  return std::min(limits_.max_size, disk_limit_);
}
std::uint64_t Writer::shared_size() const {
  return keeps_everything() ? limits_.max_size : std::min(limits_.max_size, disk_size(dir_));
}

Pruning::Limit Writer::space_limit() const {
  return disk_limit_ < limits_.max_size ? Pruning::Limit::disk : Pruning::Limit::max_size;
}

std::uint64_t Writer::room() {
  const std::uint64_t beside = side_bytes();
  // Space that others have given back is ours to use again.
  disk_limit_ = std::max(disk_limit_, database_bytes(dir_) + beside + damaged_bytes() + disk_free(dir_));
  const std::uint64_t limit = size_limit();
  return limit - limit / kHeadroomDivisor - std::min(limit / 4, kLeastLogBytes) -
         std::min(limit / kSideFilesDivisor, beside + file_bytes(database_->path() + "-shm")) -
         std::min(limit / Builds::kShareDivisor, builds_bytes_);
}

void Writer::note(const Pruning& part) {
  const auto sum = std::ranges::find_if(prunings_, [&](const Pruning& known) {
    return known.limit == part.limit && known.action == part.action;
  });
  if (sum == prunings_.end()) {
    prunings_.push_back(part);
    return;
  }
  sum->from = std::min(sum->from, part.from);
  sum->to = std::max(sum->to, part.to);
  sum->count += part.count;
  sum->bytes += part.bytes;
}

void Writer::carry_out(const MaintenanceJob& job) {
  try {
    MaintenanceResult result;
    write_with_reserve([&] {
      result = run_job(*database_, limits_, job);
      journal_->close_hour(result.stale_hour);
    });
    if (job.kind == MaintenanceJob::Kind::cut_back_functions) {
      note({Pruning::Limit::max_size, Pruning::Action::deleted_functions, 0, 0, result.functions,
            result.bytes});
      return;
    }
    const bool deleted = job.kind == MaintenanceJob::Kind::prune;
    if (!deleted && !job.for_space) return;
    const WindowSpan& taken = result.taken;
    note({job.for_space ? space_limit() : Pruning::Limit::keep,
          deleted ? Pruning::Action::deleted_windows : Pruning::Action::rolled_up_windows, taken.from,
          taken.to, static_cast<std::uint64_t>(taken.last - taken.id + 1), result.bytes});
    if (deleted) last_deleting_limit_ = job.for_space ? space_limit() : Pruning::Limit::keep;
  } catch (const Damaged&) {
    const std::vector<WindowId> unreadable = unreadable_windows(*database_, job);
    if (unreadable.empty()) throw;
    journal_->close_hour();
    write_with_reserve([&] { abandon_windows(*database_, unreadable); });
    note_repair(fmt::format("{} is damaged, and {} of its old windows had to be given up", database_->path(),
                            unreadable.size()));
  }
}

bool Writer::drop_markers() {
  Pruning dropped;
  try {
    if (!marker_budget_->any_due(size_limit() / kMarkersDivisor)) return false;
    journal_->close_hour();
    write_with_reserve([&] { dropped = marker_budget_->drop_some(); });
  } catch (const Damaged&) {
    return false;  // Pruning windows gets past damage.
  }
  dropped.limit = space_limit();
  note(dropped);
  return true;
}

bool Writer::shrink(std::uint64_t allowed) {
  const std::uint64_t before = spare_bytes(*database_);
  if (before <= allowed) return false;
  // Moving a page puts several into the log, for which a full disk has only the reserve.
  const std::uint64_t pages =
      std::clamp<std::uint64_t>(shared_size() / kReserveDivisor / (16U << 10U), 1, 256);
  try {
    write_with_reserve([&] { database_->run_script(fmt::format("PRAGMA incremental_vacuum({})", pages)); });
  } catch (const Damaged&) {
    return false;  // A damaged page cannot be moved. The unused ones will be used again.
  }
  return spare_bytes(*database_) < before;
}

void Writer::prune_runs() {
  std::set<RunId> empty;
  for (Statement rows = database_->query("SELECT id FROM runs WHERE id NOT IN (SELECT run FROM hours)");
       rows.step();) {
    const RunId run = rows.number(0);
    const auto has_it = [&](const DamagedFile& file) { return file.runs.contains(run); };
    if (!(run_is_open_ && run == run_.id) && std::ranges::none_of(damaged_files_, has_it)) empty.insert(run);
  }
  const RunId newest = last_run_of(run_starts_);
  std::uint64_t size = 0;
  for (const ReportFile& report : list_reports(dir_, run_starts_)) {
    if (report.run == kNoRun) continue;
    const bool expired = empty.contains(report.run);
    if (!expired) size += report.size;
    if (!expired && (report.run == newest || size <= size_limit() / kReportsDivisor)) continue;
    if (!remove_report(report)) continue;
    const WallTime started = run_starts_.at(report.run);
    note({expired ? last_deleting_limit_ : space_limit(), Pruning::Action::deleted_reports, started, started,
          1, report.size});
  }
  empty.erase(newest);  // Or its number would be used again.
  if (empty.empty()) return;
  write_with_reserve([&] {
    for (const RunId run : empty) database_->run("DELETE FROM runs WHERE id = ?", run);
  });
  for (const RunId run : empty) run_starts_.erase(run);
}

bool Writer::maintain_once() {
  if (clock_ && !clock_->all_dated()) {
    try {
      write_with_reserve([&] { clock_->date_some(); });
    } catch (const Damaged&) {
      clock_->avoid_damage();
    }
    return true;
  }
  const std::uint64_t allowed = room();
  const auto job = next_job(*database_, limits_, clock_ ? clock_->now() : INT64_MIN, allowed, shared_size());
  if (prune_damaged_file(job, allowed)) return true;
  if (job) {
    if (!job->for_space || !drop_markers()) carry_out(*job);
    return true;
  }
  const std::uint64_t spare = size_limit() / kSpareDivisor;
  if (shrink(disk_full_ ? 0 : std::min(kLargestReserve, spare))) return true;
  prune_runs();
  if (clock_ && clock_->wants_saving()) write_with_reserve([] {});
  if (disk_full_ || file_bytes(database_->path() + "-wal") > spare) empty_log();
  return false;
}

}  // namespace pmc::store
