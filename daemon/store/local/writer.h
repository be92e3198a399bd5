// SPDX-License-Identifier: GPL-2.0-or-later
// Puts windows into a store, and keeps the store within its limits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/os/clock.h"
#include "store/local/ageing.h"
#include "store/local/damaged_files.h"
#include "store/local/database_files.h"
#include "store/local/folder.h"
#include "store/local/journal.h"
#include "store/local/loss_file.h"
#include "store/local/marker_budget.h"
#include "store/local/pending_losses.h"
#include "store/local/report_files.h"
#include "store/local/retention.h"

namespace pmc::store {

struct Health {
  std::string problem;  ///< "cause; remedy" while writing fails, else empty.
  std::uint64_t windows_stored = 0;
  std::uint64_t windows_dropped = 0;
  std::uint64_t samples_dropped = 0;  ///< These three count from the writer's creation.
  std::uint64_t bytes = 0;            ///< The size of the store's own files.
  std::uint64_t repairs = 0;          ///< How often damage, or a change by others, had to be mended.
  std::string last_repair;            ///< What happened then.
  std::vector<std::string> damaged_files;
  std::uint64_t damaged_bytes = 0;  ///< Their part of `bytes`.
};

/// For one thread at a time. The caller makes sure that a folder has one writer.
/// Only the constructor and set_limits throw: a disk that fails later shows in health().
///
/// A database that others delete, move or replace is opened anew before the next write. One whose damage
/// stops a write is set aside as a DamagedFile, and that write goes to a new one.
class Writer : NonCopyable {
 public:
  /// Creates the folder and the store if need be. Throws Error, as for a store of a newer version.
  /// `now`, here and below, is on the monotonic clock, as a window's `monotonic_from` is.
  /// `check_folder` is called before each later write, and throws Error to forbid it.
  Writer(const std::string& dir, const Limits& limits, Nanos now = os::monotonic_now(),
         std::function<void()> check_folder = {});
  ~Writer();

  /// Throws UsageError if they cannot be kept.
  void set_limits(const Limits& limits);

  RunId begin_run(const Run& run, bool replayed = false);
  /// The latest run that was begun or resumed. It changes if a database that takes our place has that ID.
  [[nodiscard]] RunId run() const { return run_.id; }
  /// Goes on with a stored run, which so far lasts until `reached`.
  void resume_run(RunId run, WallTime reached);
  /// Returns whether the window is on disk. If not, its samples are counted as
  /// LossReason::store_failed, and its time as a gap, with the next one that is.
  /// If `replaced` is not 0, that window, the last of its run, goes in the same transaction.
  bool append(const Window& window, WindowId replaced = 0);
  /// The next window is never rolled up with those before it.
  void break_hour();
  /// A run that never gets this call is reported as interrupted.
  void end_run();
  /// For markers that arrive between runs. Returns whether they are on disk; if not, they go with the
  /// next window.
  bool append_markers(const std::vector<Marker>& markers, Nanos now = os::monotonic_now());

  /// Does one bounded step of rolling up and pruning, and returns whether more is due.
  /// Call it after each window, and again while it returns true and no window is waiting.
  bool maintain(Nanos now);
  /// The stored code that waits for its names, newest first.
  std::vector<PendingModule> pending_modules();
  /// The modules that history refers to, with their identities alone. Nothing if some cannot be read.
  std::optional<std::vector<Module>> modules();
  /// They count towards the size limit.
  void leave_room_for_builds(std::uint64_t bytes) { builds_bytes_ = bytes; }

  /// What has been pruned since the last call.
  std::vector<Pruning> take_prunings();

  /// Opens the database anew if it must, as every write does. Returns whether health() may have changed.
  bool check_files();
  /// What has been repaired since the last call, in words.
  std::vector<std::string> take_repairs();

  [[nodiscard]] Health health() const;

 private:
  // These are in writer_repair.cpp.
  void open_at_start();
  /// Sets a damaged database aside. At the `first` opening it must be proved to have been a store.
  void open(bool first = false);
  void open_database();
  /// Gives `run_` an ID that no other run in the folder has.
  void place_run(const RunStarts& stored);
  void close();
  void set_aside(std::string_view cause = "was damaged");
  void note_repair(const std::string& words);
  void note_failure(const std::exception& error);
  /// Returns whether the `work` was done. It is run a second time if it meets damage.
  bool attempt(const std::function<void()>& work);
  void save_losses();
  void recover_losses();
  /// Stores the pending losses at the end of the latest run. Call it within a transaction.
  void add_losses();
  void store_losses();
  void forget_losses();
  [[nodiscard]] std::uint64_t damaged_bytes() const;
  /// Deletes a damaged file if that is due, and returns whether it did. `job` is the next for the database.
  bool prune_damaged_file(const std::optional<MaintenanceJob>& job, std::uint64_t room);

  [[nodiscard]] bool keeps_everything() const;
  [[nodiscard]] std::uint64_t reserve_size() const;
  /// One transaction. Copying the log back at once keeps it short, and syncs both files.
  void write(const std::function<void()>& change);
  void write_with_reserve(const std::function<void()>& change);
  /// Gives the log's space back, unless a query is using it or the disk is too full.
  void empty_log();
  /// The size of our files other than the database.
  [[nodiscard]] std::uint64_t side_bytes() const;
  /// A disk that others have filled is no reason to delete history. One that the store fills is.
  void fit_the_disk();
  [[nodiscard]] std::uint64_t size_limit() const;
  /// The size of which names, and one window, may take their shares.
  [[nodiscard]] std::uint64_t shared_size() const;
  [[nodiscard]] Pruning::Limit space_limit() const;
  /// How many bytes the database may fill.
  std::uint64_t room();
  void note(const Pruning& part);
  void carry_out(const MaintenanceJob& job);
  /// Returns whether any were over their share.
  bool drop_markers();
  /// Gives some of the database's unused pages back to the disk, and returns whether it did.
  bool shrink(std::uint64_t allowed);
  /// A run's dated reports go with its last window, and the earliest runs' if they take too much room.
  /// A run stays until then, since it tells its reports from other files.
  void prune_runs();
  bool maintain_once();

  std::string dir_;
  Limits limits_;
  std::function<void()> check_folder_;
  // These five exist only while the database is open.
  std::unique_ptr<Database> database_;
  std::optional<DatabaseFiles> files_;
  std::optional<Journal> journal_;
  std::optional<MarkerBudget> marker_budget_;
  std::optional<StoreClock> clock_;  ///< Without it, windows are written undated.
  Reserve reserve_;
  LossFile loss_file_;
  std::vector<DamagedFile> damaged_files_;
  RunStarts run_starts_;  ///< With those of the damaged files.
  std::vector<std::string> repairs_;
  PendingLosses pending_losses_;
  Health health_;
  std::vector<Pruning> prunings_;
  Pruning::Limit last_deleting_limit_ = Pruning::Limit::keep;
  StoredRun run_;
  bool run_is_open_ = false;
  Nanos now_;  ///< The monotonic time of the latest window or call.
  WallTime ended_ = 0;
  std::uint64_t builds_bytes_ = 0;
  bool disk_full_ = false;
  const char* gap_reason_ = "";            ///< For the latest failure.
  std::uint64_t disk_limit_ = UINT64_MAX;  ///< The size at which the store filled its disk.
};

}  // namespace pmc::store
