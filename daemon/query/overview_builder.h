// SPDX-License-Identifier: GPL-2.0-or-later
// Adds a scan's windows and hits up into its Overview.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "query/active_time.h"
#include "query/catalog.h"
#include "query/overview.h"

namespace pmc::query {

class OverviewBuilder {
 public:
  OverviewBuilder(const Filter& filter, bool with_auxiliary)
      : filter_(&filter), with_auxiliary_(with_auxiliary) {}

  /// From now on only the longest gaps are listed: up to twice `most`, and at least that many.
  void limit_gaps(std::size_t most) { most_gaps_ = most; }

  /// An event's place in the overview; nothing if the filter leaves it out.
  std::optional<std::size_t> place_of(const EventKind& stored);

  /// Fills in the window's active times, too.
  void add_window(ScannedWindow& window, const store::WindowStats& stats, Catalog& catalog);
  /// For a window in the range that cannot be used.
  void add_hole(const ScannedWindow& window, const std::string& reason);

  void add_unfiltered(std::size_t event, const Amount& amount) {
    overview_.events[event].unfiltered += amount;
    if (amount.samples == 0) overview_.events[event].unfiltered_unsampled += amount.total;
  }
  void add_idle(std::size_t event, const Amount& amount) { overview_.events[event].idle += amount; }
  void add_idle_threads(std::size_t event, const Amount& amount) {
    overview_.events[event].idle_threads += amount;
  }
  void add_hit(const Hit& hit);

  [[nodiscard]] bool is_of_waits(std::size_t event) const { return event == event_of_waits_; }
  /// The names of all events that were met, wanted or not.
  [[nodiscard]] const std::vector<std::string>& events_met() const { return events_met_; }
  /// Without its active times.
  [[nodiscard]] const ScannedWindow& last_window() const { return last_window_; }
  Overview finish();

 private:
  void add_gap(const SelectedRun& run, const Gap& gap);
  void follow(const ScannedWindow& window);
  void explain_gaps();
  void thin_gaps(std::vector<HostGap>& gaps);
  void note_folded_stacks();

  const Filter* filter_;
  bool with_auxiliary_;
  Overview overview_;
  std::vector<std::string> events_met_;
  std::size_t event_of_waits_ = SIZE_MAX;  ///< Wall holds off-cpu, so there is only one.
  ActiveTime sampled_;
  std::vector<ActiveTime> active_;
  std::vector<std::unordered_map<const Module*, Amount>> unnamed_;
  std::map<std::string, std::vector<CpuTime>> cpu_times_;  ///< By host.
  std::vector<HostGap> breaks_;  ///< Between windows; their own gaps may explain them better.
  std::size_t most_gaps_ = SIZE_MAX;
  bool gaps_left_out_ = false;
  ScannedWindow last_window_;
  std::unordered_map<const Owner*, std::uint64_t> folded_stacks_;  ///< Samples.
  std::set<const SelectedRun*> runs_met_;
  /// By store and timeline: the last window's run, and its end.
  std::map<std::pair<std::size_t, std::uint32_t>, std::pair<const SelectedRun*, WallTime>> timeline_ends_;
};

}  // namespace pmc::query
