// SPDX-License-Identifier: GPL-2.0-or-later
// Turns a hook on and off, and makes samples of the waits that it tells of and of those that last.
#pragma once

#include <array>

#include "collect/waits/hook_budget.h"
#include "collect/waits/sweeper.h"
#include "collect/waits/wait_counter.h"

namespace pmc::waits {

/// Under a cap the hook rests at times. Before it rests or stops, a last sweep counts the waits that still
/// last. The calls that a Source has too mean the same here.
class WaitSampler : NonCopyable {
 public:
  /// The hook and the settings must outlive it. `event` is the index of off-cpu.
  WaitSampler(Hook& hook, std::shared_ptr<ThreadReader> reader, const source::Settings& settings,
              std::uint16_t event);

  void follow(const source::Lineage& lineage);
  void start();
  void prepare_to_stop();
  void stop();
  [[nodiscard]] bool is_stopped() const { return is_stopped_; }

  /// For each record of the other source, before drain().
  void notice(const Record& record);
  void drain(std::vector<Record>& records);
  /// Once it is stopped, this follows drain() and the other source's last records.
  void drain_last(std::vector<Record>& records);
  [[nodiscard]] std::optional<Nanos> holds_back() const;
  void report_counters(Nanos time, std::vector<Record>& records);

  void calibrate();
  /// What the hook has cost the programs since then.
  [[nodiscard]] Nanos time_taken(const Hook::Totals& totals) const;
  void slow_down(unsigned steps);

 private:
  /// While it closes, the last sweep is under way, and nothing after `limits_.end` counts.
  enum class Phase : std::uint8_t { off, on, closing };

  [[nodiscard]] Nanos period_after(unsigned steps) const;
  [[nodiscard]] Nanos cost_of(std::uint64_t switches) const;
  [[nodiscard]] bool keeps_stacks() const;
  void turn_on();
  void close(Nanos time);
  void take_ended(EndedWait& ended, const KernelIndex& kernel, std::vector<Record>& records);
  void ignore_strangers();
  void tend(Nanos now);

  const source::Settings& settings_;
  const std::uint16_t event_;
  Hook* hook_;
  std::shared_ptr<ThreadReader> reader_;
  Sweeper sweeper_;
  WaitCounter counter_;
  WaitCounter::Limits limits_;
  const source::Lineage* lineage_ = nullptr;
  std::array<std::vector<std::uint32_t>, 3> strangers_;  ///< Threads, by how many rounds ago they were met.

  Phase phase_ = Phase::off;
  bool is_ending_ = false;
  bool is_stopped_ = false;
  Nanos forget_at_ = 0;
  Nanos started_ = 0;
  Nanos known_ = 0;
  Nanos swept_at_ = 0;
  Nanos last_cut_ = 0;

  std::optional<HookBudget> budget_;
  double switch_cost_ = 0;
  bool is_resting_ = false;  ///< Since `limits_.end`.
  Nanos rested_ = 0;         ///< In the open window, before that.
  Nanos accounted_at_ = 0;
  Hook::Totals totals_;        ///< As of then,
  Hook::Totals reported_;      ///< of the last cut,
  Hook::Totals before_start_;  ///< and of the calibration's end.
};

}  // namespace pmc::waits
