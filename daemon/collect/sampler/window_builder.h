// SPDX-License-Identifier: GPL-2.0-or-later
// The counting thread's work: records in time order become windows.
#pragma once

#include <bitset>
#include <deque>
#include <functional>
#include <mutex>

#include "collect/aggregate/aggregator.h"
#include "collect/aggregate/span_tracker.h"
#include "collect/aggregate/turn_clocks.h"
#include "collect/naming/attribution.h"
#include "collect/sampler/backlog.h"
#include "collect/source/orderer.h"
#include "collect/stacks/stack_walker.h"

namespace pmc::collect {

/// The counters of all events, and what else a sampler has counted since it started.
struct Totals : EventCounters {
  std::uint64_t samples = 0;
  WindowCounters window;
  StackTotals stacks;

  void add(const std::vector<EventSpan>& events, const WindowCounters& counters);
  void add(const Totals& other);
};

/// "1234 samples, 0 lost", and what else the user must know of them.
std::string describe_totals(const Totals& totals);

class WindowBuilder {
 public:
  struct Wiring {
    Attribution& attribution;
    StackWalker& walker;
    std::function<void(Tally)> deliver;           ///< Gets each window as it ends.
    std::function<void()> ask_for_cut;            ///< The open window is full.
    std::function<void()> ask_for_whole_windows;  ///< Code was sampled that is named late.
    Nanos table_grace = 0;                        ///< As Grace::tables.
    std::function<bool()> is_hurried;             ///< The last window is to wait no longer.
  };

  WindowBuilder(Wiring wiring, const std::vector<Event>& events, const SamplerAction& start, bool keep_rows);

  /// Returns false once it has delivered the last window.
  bool count(Batch batch);

  /// What counting has taken, on all of its threads.
  [[nodiscard]] Nanos cpu_time() const;

  /// For any thread.
  [[nodiscard]] Totals totals() const;

 private:
  void release(Nanos limit);
  void publish_totals();
  void count_record(Record& record, bool late);
  void cut_before(const Sample& sample);
  void take_sample(Sample& sample, bool late);
  void count_queued_before(const Record& record);
  void count_queued();
  /// `index` is among the queued samples, if it has a stack.
  void count_sample(const Sample& sample, std::size_t index);
  void balance_threads();
  void locate_operations(const Sample& sample);
  void apply(SamplerAction& action);
  [[nodiscard]] bool waits_for_tables(const SamplerAction& action);

  Wiring wiring_;
  source::Orderer orderer_;
  std::deque<SamplerAction> actions_;
  /// Samples whose stacks will be walked together, and a hash of each one's process.
  std::vector<Sample> queued_;
  std::size_t restored_bytes_ = 0;  ///< Of their slices, which the backlog has not counted.
  std::bitset<4096> queued_pids_;
  struct Load {
    Nanos time = 0;
    Nanos cpu_time = 0;
  };
  Load load_;  ///< When the threads were last balanced.
  aggregate::Aggregator aggregator_;
  aggregate::SpanTracker spans_;
  aggregate::TurnClocks clocks_;
  std::vector<aggregate::OperationLocations> operation_locations_;
  Window open_;  ///< The open window's start, markers, gaps and counters.
  const StackWalker::Counter count_deferred_;
  bool reordered_ = false;  ///< A deferred sample has been counted in the open window.
  Nanos released_ = 0;
  std::size_t held_bytes_ = 0;  ///< Of the records that have come since the open window began to wait.
  bool cut_asked_ = false;
  bool whole_windows_asked_ = false;
  Totals running_;  ///< Without the counters of the open window.
  mutable std::mutex totals_mutex_;
  Totals published_;
};

}  // namespace pmc::collect
