// SPDX-License-Identifier: GPL-2.0-or-later
// The one way in which queries read windows, wherever those are kept.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/contents.h"

namespace pmc::store {

/// A query goes from the hours to their windows, and from a window's summary to its detail, only as far as
/// it must, and asks for each name once. Every call may throw Damaged.
class Scan : NonCopyable {
 public:
  virtual ~Scan() = default;

  /// These three are in the order of writing. The runs have no timelines yet.
  virtual std::vector<StoredRun> runs() = 0;
  virtual std::vector<WindowSpan> hours() = 0;
  virtual std::vector<WindowSpan> windows(const WindowSpan& hour) = 0;

  /// The sum of an hour's summaries, if it is at hand and sound.
  virtual std::optional<Summary> hour_summary(WindowId hour) = 0;
  virtual Summary summary(WindowId window) = 0;
  virtual Detail detail(WindowId window, Depth depth) = 0;
  /// The bytes that it takes, which tell how long it takes to read; 0 if it is in memory.
  virtual std::uint64_t stored_size(WindowId /*window*/) { return 0; }

  virtual EventKind event(Id id) = 0;
  virtual Owner owner(Id id) = 0;
  virtual Module module(Id id) = 0;
  virtual StoredFunction function(Id id) = 0;

  /// The last `most` markers of the windows and the times that `within` spans, oldest first.
  virtual std::vector<Marker> markers(const WindowSpan& within, std::size_t most) = 0;
  /// The times of the trusted markers of that name, oldest first.
  virtual std::vector<WallTime> marks(const std::string& name) = 0;
  virtual std::vector<std::string> mark_names() = 0;

  /// What the user must know of all that has been read so far. Throws Error if it cannot be trusted.
  virtual std::vector<std::string> warnings() { return {}; }
};

/// Opens a store's folder, or the file of a raw stream. A store is seen as it was at this call. Keep the
/// result for one query only: until it is closed, the store's writer cannot reuse its log. Throws Error.
std::unique_ptr<Scan> open_scan(const std::string& path);

/// As open_scan(), with the damaged files that a store keeps before it, the oldest first. Each has IDs of its
/// own, but for those of runs. A file of which nothing can be read adds a line to `warnings`.
std::vector<std::shared_ptr<Scan>> open_scans(const std::string& path, std::vector<std::string>& warnings);

/// Fills in which of the runs of a Scan follow one another.
void assign_timelines(std::vector<StoredRun>& runs, const std::vector<WindowSpan>& hours);

}  // namespace pmc::store
