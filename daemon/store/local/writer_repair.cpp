// SPDX-License-Identifier: GPL-2.0-or-later
// How the Writer goes on when its database is taken away or damaged, or its disk takes no writes.

#include <fmt/core.h>

#include <algorithm>

#include "store/local/schema.h"
#include "store/local/tables.h"
#include "store/local/writer.h"

namespace pmc::store {
namespace {

/// Damaged files count towards the size limit with at most this part of it.
constexpr std::uint64_t kDamagedFilesDivisor = 2;
constexpr std::size_t kMostUntakenRepairs = 100;

}  // namespace

void Writer::open_at_start() {
  try {
    open(true);
  } catch (const DiskFull&) {
    if (!limits_.reserve || file_bytes(database_path(dir_)) == 0) throw;
    // An older format is upgraded first, which takes room. Without any, windows are counted as lost.
    reserve_.hold(reserve_size());
    reserve_.release();
    attempt([] {});
  }
}

void Writer::open(bool first) {
  try {
    open_database();
  } catch (const Damaged&) {
    close();
    if (!was_a_store(database_path(dir_)) && first) throw;
    set_aside();
  } catch (...) {
    close();
    throw;
  }
}

void Writer::open_database() {
  database_ = open_for_writing(dir_);
  files_.emplace(*database_);
  RunStarts stored = starts_of(read_runs(*database_));
  if (!keeps_everything()) clock_.emplace(*database_, now_);
  damaged_files_ = survey_damaged_files(dir_);
  for (const DamagedFile& file : damaged_files_) stored.insert(file.runs.begin(), file.runs.end());
  place_run(stored);
  journal_.emplace(*database_).set_run(run_);
  marker_budget_.emplace(*database_);
  if (limits_.reserve) loss_file_.prepare();
}

void Writer::place_run(const RunStarts& stored) {
  run_starts_ = stored;
  if (run_.id == kNoRun) return;
  const auto same = stored.find(run_.id);
  const bool ours = same != stored.end() && (same->second == run_.run.started || same->second == 0);
  if (!ours) run_.id = std::max(run_.id, last_run_of(stored) + 1);
  run_starts_[run_.id] = run_.run.started;
}

void Writer::close() {
  clock_.reset();
  marker_budget_.reset();
  journal_.reset();
  if (files_) files_->close(std::move(database_));
  files_.reset();
  database_.reset();
}

void Writer::set_aside(std::string_view cause) {
  const std::string kept = set_database_aside(dir_);
  note_repair(fmt::format("{} {}; it is kept as {}, where queries still read it, and a new one is begun",
                          database_path(dir_), cause, kept));
  try {
    open_database();
  } catch (...) {
    close();
    throw;
  }
}

void Writer::note_repair(const std::string& words) {
  ++health_.repairs;
  health_.last_repair = words;
  if (repairs_.size() < kMostUntakenRepairs) repairs_.push_back(words);
}

std::vector<std::string> Writer::take_repairs() {
  return std::exchange(repairs_, {});
}

void Writer::note_failure(const std::exception& error) {
  const auto* failure = dynamic_cast<const DiskFailure*>(&error);
  disk_full_ = dynamic_cast<const DiskFull*>(&error) != nullptr;
  gap_reason_ = failure != nullptr ? failure->gap_reason() : "the store failed";
  health_.problem = error.what();
  if (journal_) journal_->close_hour();
}

bool Writer::attempt(const std::function<void()>& work) {
  bool done = false;
  try {
    if (const std::string change = files_ ? files_->change() : ""; !change.empty()) {
      close();
      note_repair(change + (file_bytes(database_path(dir_)) == 0 ? "; a new store is begun"
                                                                 : "; the store is opened anew"));
    }
    if (check_folder_) check_folder_();
    if (!database_) {
      open();
      health_.problem.clear();
    }
    try {
      work();
    } catch (const Damaged&) {
      close();
      set_aside();
      work();
    }
    done = true;
  } catch (const std::exception& error) {
    note_failure(error);
  }
  if (files_) files_->note_own_writes();
  return done;
}

bool Writer::check_files() {
  const std::string problem = health_.problem;
  attempt([] {});
  const auto is_gone = [](const DamagedFile& file) { return access(file.path.c_str(), F_OK) != 0; };
  return std::erase_if(damaged_files_, is_gone) > 0 || !repairs_.empty() || problem != health_.problem;
}

void Writer::save_losses() {
  if (!limits_.reserve || loss_file_.save(run_, pending_losses_.window()) || !disk_full_) return;
  // A filesystem that copies on write needs free space even to overwrite a file.
  reserve_.release();
  static_cast<void>(loss_file_.save(run_, pending_losses_.window()));
}

void Writer::recover_losses() {
  std::optional<LossFile::Saved> saved = loss_file_.load();
  if (!saved) return;
  // The kill may have come between storing them and clearing the file.
  bool stored = false;
  attempt([&] {
    stored = database_->number("SELECT 1 FROM hours WHERE run >= ? AND until >= ?", saved->run.id,
                               saved->losses.from) == 1;
  });
  if (stored) {
    loss_file_.clear();
    return;
  }
  run_ = std::move(saved->run);
  pending_losses_ = PendingLosses(std::move(saved->losses));
  place_run(RunStarts(run_starts_));
  if (journal_) journal_->set_run(run_);
  store_losses();
}

void Writer::add_losses() {
  const Window& losses = pending_losses_.window();
  journal_->add({.from = losses.from}, losses, clock_ ? clock_->advance_to(now_) : losses.from,
                shared_size());
}

void Writer::store_losses() {
  if (pending_losses_.any() && attempt([&] { write_with_reserve([&] { add_losses(); }); })) forget_losses();
}

void Writer::forget_losses() {
  marker_budget_->add(pending_losses_.window().markers);
  if (limits_.reserve && pending_losses_.any()) loss_file_.clear();
  pending_losses_ = {};
}

std::uint64_t Writer::damaged_bytes() const {
  std::uint64_t bytes = 0;
  for (const DamagedFile& file : damaged_files_) bytes += file.bytes;
  return bytes;
}

bool Writer::prune_damaged_file(const std::optional<MaintenanceJob>& job, std::uint64_t room) {
  if (damaged_files_.empty()) return false;
  auto file = damaged_files_.begin();
  Pruning::Limit limit = space_limit();
  if (damaged_files_.size() > kMostDamagedFiles) {
    // A disk that keeps failing leaves many small files, which must not push out the one with the history.
    file = std::ranges::min_element(file, damaged_files_.end() - 1, {}, &DamagedFile::bytes);
    limit = Pruning::Limit::damaged_files;
  } else if (damaged_files_.size() == 1 || damaged_bytes() <= size_limit()) {
    // The oldest history goes first, and a database that was restored from a copy may have that.
    const auto oldest = database_->number("SELECT until FROM windows ORDER BY id LIMIT 1");
    const bool disk_is_short = limit == Pruning::Limit::disk;
    if (!disk_is_short && (!oldest || *oldest < file->to)) return false;
    const std::uint64_t counted =
        disk_is_short ? damaged_bytes() : std::min(damaged_bytes(), size_limit() / kDamagedFilesDivisor);
    if (job && job->kind == MaintenanceJob::Kind::prune && !job->for_space) {
      limit = Pruning::Limit::keep;
    } else if (used_bytes(*database_) + counted <= room) {
      return false;
    }
  }
  const DamagedFile gone = std::move(*file);
  damaged_files_.erase(file);
  if (!remove_damaged_file(gone)) return true;
  note({limit, Pruning::Action::deleted_damaged_files, gone.from, gone.to, 1, gone.bytes});

  RunStarts ended = gone.runs;
  ended.erase(run_.id);
  for (const StoredRun& stored : read_runs(*database_)) ended.erase(stored.id);
  for (const DamagedFile& other : damaged_files_) {
    for (const auto& [run, started] : other.runs) ended.erase(run);
  }
  for (const ReportFile& report : list_reports(dir_, ended)) {
    if (report.run != kNoRun) remove_report(report);
  }
  return true;
}

}  // namespace pmc::store
