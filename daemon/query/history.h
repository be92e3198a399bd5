// SPDX-License-Identifier: GPL-2.0-or-later
// The way into stored samples, for reports, comparisons and exports alike.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/model/error.h"
#include "query/bounds.h"
#include "query/hit.h"
#include "query/matcher.h"
#include "query/overview.h"
#include "query/selection.h"
#include "query/time/time_filter.h"

namespace pmc::store {
class Scan;
}

namespace pmc::query {

class HitReader;
class HitSums;
struct OpenStore;

/// The selected stores, as they were when it was made. Do not keep it for long: see store::open_scan().
class History : NonCopyable {
 public:
  /// `now` is what "15m" and "03:10" count from. With `live` the selection names no folder. Throws Error.
  History(Selection selection, WallTime now, const std::shared_ptr<store::Scan>& live = nullptr);
  ~History();

  [[nodiscard]] const Selection& selection() const { return selection_; }
  [[nodiscard]] WallTime now() const { return now_; }

  /// For the scans that follow.
  void set_bounds(Bounds bounds) { bounds_ = std::move(bounds); }

  /// Shows the visitor all samples that pass the filter. It may be called again.
  /// Throws Error if the filter names an event that was not sampled.
  Overview scan(const Needs& needs, Visitor& visitor);

  /// Frees the names of functions. Those that earlier scans have shown are then gone.
  void forget_functions();

  /// Adds the last `most` markers of the range to a scan's overview.
  void add_markers(Overview& overview, std::size_t most);

  /// The last `most` markers in a part of the range.
  std::vector<Marker> markers_in(const Range& part, std::size_t most, std::vector<std::string>& warnings);
  /// The stored windows that a scan would read, without their active times.
  std::vector<ScannedWindow> windows();

  /// The time from the first to the last stored moment of the range, and its longest window.
  struct Reach {
    Nanos span = 0;
    Nanos longest_window = 0;
  };
  Reach reach();
  /// What holds for the runs that have a window in the range.
  struct Coverage {
    bool whole_runs = true;     ///< None has a window outside it.
    bool only_commands = true;  ///< Each is the recording of a command.
  };
  Coverage coverage();
  /// Whether the range holds more than Selection::preview_bytes, so that scans of functions read only a part.
  bool is_previewed();
  /// What Overview::stalls_first will be. It reads nothing.
  bool stalls_first();
  /// How many windows were cut in the hours that the range touches. It reads nothing.
  std::int64_t windows_near();

 private:
  void open_stores();
  void choose_run();
  void drop_filtered_runs();
  std::vector<WallTime> find_marks(const std::string& name);
  void widen_to_a_window();
  template <typename Action>
  void for_each_hour(const Action& action);
  void read_within_bounds(HitReader& reader);
  /// How many such windows a preview may read.
  std::size_t affordable(const std::vector<ScannedWindow>& among);
  bool may_preview(const Needs& needs);
  Overview scan_preview(const Needs& needs, Visitor& visitor);
  Overview scan_picked(const Needs& needs, Visitor& visitor);
  void check_events(const Overview& overview, const std::vector<std::string>& met) const;
  [[nodiscard]] WallTime date_of_nothing(const Overview& overview) const;
  [[nodiscard]] std::string why_empty() const;

  Selection selection_;
  Matcher matcher_{selection_.filter};
  std::vector<std::unique_ptr<OpenStore>> stores_;
  std::optional<Bounds> bounds_;
  std::vector<std::unique_ptr<HitSums>> sums_;  ///< They hold names that hits point to.
  Range range_;
  TimeFilter times_;
  WallTime now_;
  std::vector<std::string> warnings_;
};

}  // namespace pmc::query
