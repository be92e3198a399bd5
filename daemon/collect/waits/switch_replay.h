// SPDX-License-Identifier: GPL-2.0-or-later
// Takes the steps of a scheduler's hook afterwards, from perf's records of every switch.
#pragma once

#include <unordered_map>

#include "collect/waits/carried_waits.h"

namespace pmc::waits {

struct SchedulerStep {
  enum class Kind : std::uint8_t { stack, block, preempt, arrive, wake, fork, exit };

  Nanos time = 0;
  Kind kind = Kind::stack;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint32_t cpu = 0;
  std::unique_ptr<Sample> sample;  ///< Of Kind::stack, which comes just before the thread leaves.
};

class SwitchReplay {
 public:
  explicit SwitchReplay(std::uint32_t slots) : slots_(slots) {}

  /// Forgets every thread.
  void restart(Nanos time);
  void set_period(Nanos period);
  /// Waits that end later are not carried.
  void end_at(Nanos time) { end_ = time; }
  /// A fork may be among what was lost.
  void note_loss() { has_exited_.clear(); }
  /// Steps come in time order.
  void take(SchedulerStep& step, std::vector<EndedWait>& waits);
  /// Gives the waits that have found no stack since before `limit`.
  void give_up(Nanos limit, Nanos now, std::vector<EndedWait>& waits) {
    carried_.give_up_older(limit, now, waits);
  }

  pmcs_waiters table() { return {slots_}; }
  [[nodiscard]] const Sample* sample_at_start(const pmcs_waiter& waiter) const;
  [[nodiscard]] std::uint64_t untracked() const;
  /// When a thread last left a CPU with no stack taken.
  [[nodiscard]] Nanos last_without_stack() const { return last_without_stack_; }

 private:
  struct Start {
    Nanos since = 0;  ///< 0 until the thread has left.
    Sample sample;
  };

  bool is_alive(const SchedulerStep& step);
  void keep(Sample sample);
  std::optional<Start> take_start(std::uint32_t tid);
  void leave(const pmcs_wait_moment& at, bool is_ready);
  void arrive(pmcs_wait_moment at, std::vector<EndedWait>& waits);

  std::vector<pmcs_waiter> slots_;
  pmcs_wait_rules rules_{};
  std::unordered_map<std::uint32_t, pmcs_wait_pace> paces_;  ///< By CPU.
  std::unordered_map<std::uint32_t, Start> starts_;          ///< By thread.
  std::unordered_map<std::uint32_t, __u64> left_at_;         ///< By CPU.
  std::size_t start_bytes_ = 0;
  std::vector<bool> has_exited_;  ///< By thread. No record tells which of its later switches is the last.
  Nanos end_ = INT64_MAX;
  Nanos last_without_stack_ = INT64_MIN;
  CarriedWaits carried_;
};

}  // namespace pmc::waits
