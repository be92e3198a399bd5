// SPDX-License-Identifier: GPL-2.0-or-later
// A store's folder as its one writer sees it: the lock, the store and the reports.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "os/fd.h"
#include "store/writer.h"

namespace pmc::service {

/// For one thread at a time, but for health() and set_limits().
class Archive {
 public:
  /// Creates the folder if need be. Sets the umask, so that only its owner and group read what is
  /// written. Throws Error, as when another process writes there.
  Archive(const std::string& dir, const store::Limits& limits);

  [[nodiscard]] const std::string& dir() const { return dir_; }
  store::Writer& writer() { return writer_; }

  /// Throws UsageError if they cannot be kept.
  void set_limits(const store::Limits& limits);

  /// The run enters the store with its first window.
  void begin(const Run& run);
  /// Stores a window, tidies the store a little, and renews the reports once a minute.
  void append(const Window& window);
  /// Returns the path of the run's report; empty if it had no window. Throws Error.
  std::string end();

  /// Rolls up and prunes for a moment, and returns whether more is due.
  bool tidy();

  [[nodiscard]] store::Health health() const;

 private:
  void note_health(const std::string& report_problem = "");

  std::string dir_;
  os::Fd lock_;
  std::recursive_mutex writing_;  ///< Held while windows are written or pruned.
  store::Writer writer_;
  std::optional<Run> unstored_run_;
  std::optional<store::RunId> run_;
  Nanos next_report_ = 0;
  mutable std::mutex health_mutex_;
  store::Health health_;
};

}  // namespace pmc::service
