// SPDX-License-Identifier: GPL-2.0-or-later
// Windows that are kept in memory and queried there.
#pragma once

#include <deque>

#include "store/scan.h"

namespace pmc::store {

/// It encodes windows as a store does, so it is as compact and gives the same answers. Each window is an
/// hour of its own. For one thread at a time, and nothing may be added during a query.
class MemoryScan : public Scan {
 public:
  /// The oldest windows are dropped beyond that much sampled time, or that many bytes.
  explicit MemoryScan(Nanos keep = INT64_MAX, std::int64_t most_bytes = 128U << 20U);
  ~MemoryScan() override;

  /// Adds a window to the last run, or to a new one if `run` is another. Throws Error.
  void add(const Run& run, const Window& window, bool replayed = false);
  /// A run that another follows without this call is reported as interrupted.
  void end_run();

  std::vector<StoredRun> runs() override { return runs_; }
  std::vector<WindowSpan> hours() override;
  std::vector<WindowSpan> windows(const WindowSpan& hour) override { return {hour}; }
  std::optional<Summary> hour_summary(WindowId /*hour*/) override { return std::nullopt; }
  Summary summary(WindowId window) override;
  Detail detail(WindowId window, Depth depth) override;
  EventKind event(Id id) override;
  Owner owner(Id id) override;
  Module module(Id id) override;
  StoredFunction function(Id id) override;
  std::vector<Marker> markers(const WindowSpan& within, std::size_t most) override;
  std::vector<WallTime> marks(const std::string& name) override;
  std::vector<std::string> mark_names() override;

 private:
  class Names;
  struct Kept {
    WindowSpan span;
    std::string summary;
    std::string detail;
    std::vector<Marker> markers;
  };

  [[nodiscard]] const Kept& kept(WindowId id) const { return windows_.at(id - windows_.front().span.id); }
  void drop_oldest();

  Nanos time_left_;
  std::int64_t bytes_left_;
  std::unique_ptr<Names> names_;
  std::vector<StoredRun> runs_;
  std::deque<Kept> windows_;
};

}  // namespace pmc::store
