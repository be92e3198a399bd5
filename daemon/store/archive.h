// SPDX-License-Identifier: GPL-2.0-or-later
// A store's folder as its one writer sees it: the lock, the store, the reports and the kept builds.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "base/os/fd.h"
#include "store/local/builds.h"
#include "store/local/shared_filesystem.h"
#include "store/local/writer.h"

namespace pmc::store {

/// For one thread at a time, but for health(), set_limits(), check_files() and take_repairs().
class Archive : NonCopyable {
 public:
  /// Throws Error.
  using Reporter = RunReports (*)(const std::string& dir, RunId run, bool sampling);

  /// Creates the folder if need be. Whatever its mode, only the owner and the group can read what is
  /// written. Throws Error, as when another process writes there.
  Archive(const std::string& dir, const Limits& limits, Reporter reporter);
  ~Archive() { log_prunings(); }

  [[nodiscard]] const std::string& dir() const { return dir_; }
  Writer& writer() { return writer_; }
  [[nodiscard]] const std::shared_ptr<Builds>& builds() const { return builds_; }

  /// Throws UsageError if they cannot be kept.
  void set_limits(const Limits& limits);

  /// The run enters the store with its first window.
  void begin(const Run& run);
  /// Stores a window, maintains the store for a moment, and renews the reports once a minute.
  void append(const Window& window);
  /// Replaces the latest reports and the run's dated pair, and returns the path of the text. Throws Error.
  std::string write_reports(RunId run, bool sampling);

  /// Renews the reports of a run that goes on, if a minute has passed.
  void renew_reports(RunId run);
  /// Returns the path of the run's report; empty if it had no window. Throws Error.
  std::string end();

  /// Rolls up and prunes for a moment, logs what that took, and returns whether more is due.
  bool maintain();

  /// Makes the folder, its lock and the database again if they are gone, as each write does. It does not wait
  /// for a write that is under way.
  void check_files();
  /// As of the last write or check.
  [[nodiscard]] bool owns_folder() const { return owns_folder_; }
  /// Counts the times that the folder's lock had to be taken anew.
  [[nodiscard]] std::uint64_t folder_repairs() const { return folder_repairs_; }

  /// What has been repaired since the last call, for the user's eyes.
  std::vector<std::string> take_repairs();

  [[nodiscard]] Health health() const;

 private:
  /// Throws Error if it cannot, as when another writer has come first.
  void keep_folder();
  [[nodiscard]] bool holds_lock() const;
  void maintain_builds();
  void log_prunings();
  void note_health(const std::string& report_problem = "");

  std::string dir_;
  os::Fd lock_;
  std::optional<WriterNote> note_;
  std::atomic<std::uint64_t> folder_repairs_ = 0;
  std::atomic<bool> owns_folder_ = true;
  std::recursive_mutex writing_;  ///< Held while windows are written or pruned.
  Writer writer_;
  std::uint64_t max_size_;
  const std::shared_ptr<Builds> builds_ = std::make_shared<Builds>(dir_);
  Nanos next_builds_check_ = 0;
  std::optional<Run> unstored_run_;
  bool run_is_stored_ = false;
  Nanos next_report_ = os::monotonic_now() + kMinute;
  Nanos next_pruning_log_ = 0;
  mutable std::mutex health_mutex_;
  Health health_;
  std::vector<std::string> repairs_;
  Reporter reporter_;
};

}  // namespace pmc::store
