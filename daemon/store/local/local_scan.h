// SPDX-License-Identifier: GPL-2.0-or-later
// Reading a store, beside its writer or without one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/local/dictionary.h"
#include "store/local/runs.h"
#include "store/local/tables.h"

namespace pmc::store {

/// Sees the store as it was when it was opened. Keep it for one query only: until it is closed, the
/// writer's log cannot be reused. All but the constructor may throw Damaged.
class Reader {
 public:
  /// Throws Error.
  explicit Reader(const std::string& dir);

  /// These three are in the order of writing.
  std::vector<StoredRun> runs();
  std::vector<WindowSpan> hours() { return read_hours(*database_); }
  std::vector<WindowSpan> windows(const WindowSpan& hour) {
    return read_windows(*database_, hour.id, hour.last);
  }

  /// The sum of an hour's summaries, if it is at hand and sound.
  std::optional<Summary> hour_summary(WindowId hour);
  Summary summary(WindowId window) { return read_summary(*database_, window); }
  Detail detail(WindowId window, Depth depth) { return read_detail(*database_, window, depth); }

  EventKind event(Id id) { return read_event(*database_, id); }
  Owner owner(Id id) { return read_owner(*database_, id); }
  Module module(Id id) { return read_module(*database_, id); }
  StoredFunction function(Id id) { return read_function(*database_, id); }

  /// The last `most` markers of the windows and the times that `within` spans, oldest first.
  std::vector<Marker> markers(const WindowSpan& within, std::size_t most);
  /// The times of the trusted markers of that name, oldest first.
  std::vector<WallTime> marks(const std::string& name);
  std::vector<std::string> mark_names();

 private:
  std::unique_ptr<Database> database_;
};

}  // namespace pmc::store
