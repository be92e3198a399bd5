// SPDX-License-Identifier: GPL-2.0-or-later
// One pass over the windows of a range, from their blobs to hits.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "query/bounded/hit_sums.h"
#include "query/hit.h"
#include "query/open_store.h"
#include "query/overview_builder.h"
#include "query/rollup_limits.h"
#include "query/time/time_filter.h"

namespace pmc::query {

class HitReader {
 public:
  HitReader(Matcher& matcher, const Range& range, const TimeFilter& times, const Needs& needs,
            Visitor& visitor);

  void read(OpenStore& opened);
  /// Likewise under bounds. The hits' names last only as long as the result.
  std::unique_ptr<HitSums> read(OpenStore& opened, const Bounds& bounds);

  [[nodiscard]] const std::vector<std::string>& events_met() const { return overview_.events_met(); }
  Overview finish();

 private:
  void read_hour(const SelectedRun& run, const WindowSpan& hour);
  void note_missing(const SelectedRun& run, WallTime from, WallTime to);
  void read_window(ScannedWindow& window);
  /// It changes the figures if the event wall is made of them.
  void begin(ScannedWindow& window, store::Summary& summary, store::Detail& detail);
  /// Throws store::Damaged.
  void load_window(const ScannedWindow& window, store::Summary& summary, store::Detail& detail);
  /// Fills in the hit's event, owner and state, and returns whether the event is wanted.
  bool identify(const store::Group& group, Hit& hit);
  /// Fills in the hit's module, and returns whether such samples count at all.
  bool counts(const Module& module, Hit& hit) const;
  [[nodiscard]] bool is_folded(const Hit& hit) const;
  /// Fills in all that a group of a Detail tells, and returns whether it is wanted.
  bool admit(const store::Group& group, Hit& hit);
  /// Adds the groups up for the head, and shows them if the grain is no finer.
  void count_modules(const std::vector<store::Group>& groups);
  void show_functions(const store::Detail& detail);
  /// Under bounds, these take the place of show_functions() and show().
  void sum_functions(const SelectedRun& run, const store::Detail& detail);
  /// Returns whether the hit's names are gone.
  bool sum(const Hit& hit, const store::GroupKey& key, std::uint32_t stack);
  bool trim_names();
  /// For a filter by `under`: what each of a window's stacks holds, and whether a hit with one of them
  /// passes.
  void mark_stacks(const store::Stacks& stacks);
  bool passes_stack(const Hit& hit, std::uint8_t marks);
  [[nodiscard]] std::uint8_t marks_of(std::uint32_t stack) const;
  /// What all of those rows' stacks hold, if that is the same.
  [[nodiscard]] std::optional<std::uint8_t> common_marks(std::span<const store::Row> rows) const;
  [[nodiscard]] std::uint8_t marks_of(const store::Detail& detail, const store::OperationKey& key) const;
  /// Shows a rolled-up group as its instructions and the rest.
  void show_instructions(std::span<const store::StoredInstruction> instructions, Hit hit);
  void show_row(const store::Detail& detail, const store::Row& row, Hit hit);
  void filter_callers(const Hit& hit);
  void show_operations(const store::Detail& detail);
  /// Hands a complete hit to the visitor, if it passes the rest of the filter.
  void show(const Hit& hit);
  [[nodiscard]] bool can_hold_population(const SelectedRun& run) const;

  Matcher& matcher_;
  Range range_;
  const TimeFilter& times_;
  Needs needs_;
  Visitor* visitor_;
  OverviewBuilder overview_;
  OpenStore* store_ = nullptr;
  const Bounds* bounds_ = nullptr;
  HitSums* sums_ = nullptr;

  // Groups come sorted by event and owner, so the last of each is worth remembering.
  store::GroupKey last_key_;
  std::optional<std::size_t> last_event_;
  const Catalog::Entry<Owner>* last_owner_ = nullptr;

  bool joins_wall_;
  bool lacks_wall_ = false;  ///< The window at hand has only one of its parts.
  bool skipped_wall_ = false;
  bool folds_idle_threads_ = false;  ///< In the window at hand.

  std::vector<Caller> sites_;  ///< Those of the window at hand.
  std::vector<Caller> callers_;
  bool filters_stacks_ = (matcher_.fields() & kStackField) != 0;
  std::vector<std::uint8_t> stack_marks_;  ///< By node.
  std::uint8_t own_marks_ = 0;             ///< Those of the code that was admitted last.
  std::uint64_t work_ = 0;
  std::uint64_t damaged_ = 0;
  std::uint64_t without_native_frames_ = 0;  ///< Samples.
  RollupLimits rollups_;
  bool skipped_runs_ = false;
  std::vector<std::string> notes_;
};

}  // namespace pmc::query
