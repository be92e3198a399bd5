// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/switch_replay.h"

#include <algorithm>

namespace pmc::waits {
namespace {

/// Of the stacks of threads that are waiting.
constexpr std::size_t kMostStartBytes = 24U << 20U;
constexpr __u64 kLongestSwitch = 20'000;

}  // namespace

void SwitchReplay::restart(Nanos time) {
  std::ranges::fill(slots_, pmcs_waiter{});
  starts_.clear();
  start_bytes_ = 0;
  has_exited_.clear();
  carried_ = {};
  end_ = INT64_MAX;
  rules_.floor = time;
}

void SwitchReplay::set_period(Nanos period) {
  rules_.period = period;
  for (auto& [cpu, pace] : paces_) pace.paid_until = 0;
}

std::uint64_t SwitchReplay::untracked() const {
  std::uint64_t sum = 0;
  for (const auto& [cpu, pace] : paces_) sum += pace.untracked;
  return sum;
}

const Sample* SwitchReplay::sample_at_start(const pmcs_waiter& waiter) const {
  const auto found = starts_.find(waiter.tid);
  const bool is_of_this_wait = found != starts_.end() && std::cmp_equal(found->second.since, waiter.since);
  return is_of_this_wait ? &found->second.sample : nullptr;
}

std::optional<SwitchReplay::Start> SwitchReplay::take_start(std::uint32_t tid) {
  auto start = starts_.extract(tid);
  if (!start) return std::nullopt;
  start_bytes_ -= start.mapped().sample.stack->slice.capacity();
  return std::move(start.mapped());
}

void SwitchReplay::keep(Sample sample) {
  take_start(sample.tid);
  std::vector<std::byte>& slice = sample.stack->slice;
  if (start_bytes_ > kMostStartBytes) return;  // A long wait's will be read instead.
  if (start_bytes_ > kMostStartBytes / 4) slice.shrink_to_fit();
  start_bytes_ += slice.capacity();
  const std::uint32_t tid = sample.tid;
  starts_[tid] = {0, std::move(sample)};
}

void SwitchReplay::leave(const pmcs_wait_moment& at, bool is_ready) {
  left_at_[at.cpu] = at.now;
  pmcs_wait_moment described = at;
  if (const auto start = starts_.find(at.tid); start != starts_.end() && start->second.since == 0) {
    start->second.since = static_cast<Nanos>(at.now);
    if (start->second.sample.stack->slice.empty()) described.flags = PMCS_WAIT_KERNEL_THREAD;
  } else {
    last_without_stack_ = static_cast<Nanos>(at.now);
  }
  pmcs_waiters waiters = table();
  pmcs_wait_leave(&waiters, &rules_, &paces_[at.cpu], &described, is_ready);
}

void SwitchReplay::arrive(pmcs_wait_moment at, std::vector<EndedWait>& waits) {
  // The scheduler charges a switch to the thread that comes, from when the other leaves.
  if (const __u64 left = std::exchange(left_at_[at.cpu], 0); at.now - left < kLongestSwitch) at.now = left;
  pmcs_waiters waiters = table();
  pmcs_wait_pace& pace = paces_[at.cpu];
  // Nothing says that it was ready all along.
  if (pmcs_waiter_find(&waiters, at.tid) == nullptr) pmcs_wait_wake(&waiters, &rules_, &pace, &at, false);
  const pmcs_waiter before = find_waiter(waiters, at.tid).value_or(pmcs_waiter{});
  EndedWait ended{{.pid = at.pid, .tid = at.tid}};
  const bool is_due = pmcs_wait_arrive(&waiters, &rules_, &pace, &at, &ended.wait);
  std::optional<Start> start = take_start(at.tid);
  const bool has_stack = start && before.since != 0 && std::cmp_equal(start->since, before.since);
  if (!is_due && (!has_stack || before.since >= at.now)) return;
  if (has_stack) ended.sample = std::move(start->sample);
  if (!is_due) {
    ended.wait = {.since = before.since,
                  .ready = before.ready,
                  .until = at.now,
                  .ran = before.ran,
                  .flags = before.flags};
  }
  ended.sample.cpu = at.cpu;
  ended.sample.weight = pmcs_wait_weight(&ended.wait);
  if (has_stack) carried_.settle(ended, waits);
  if (!is_due) return;
  if (!has_stack && ended.wait.until - ended.wait.since < kLongestCarriedWait &&
      std::cmp_less_equal(at.now, end_))
    return carried_.carry(ended);
  waits.push_back(std::move(ended));
}

// A thread that makes an exec takes the ID of its process's first, which has just exited.
bool SwitchReplay::is_alive(const SchedulerStep& step) {
  using Kind = SchedulerStep::Kind;
  if (step.tid >= has_exited_.size()) has_exited_.resize(step.tid + 1);
  if (!has_exited_[step.tid]) return true;
  __u32& arrived = paces_[step.cpu].arrived;
  if (step.kind == Kind::arrive) arrived = step.tid;
  const bool has_taken_over = step.kind != Kind::wake && step.tid == step.pid && arrived != step.tid &&
                              arrived != 0 &&
                              find_waiter(table(), arrived).value_or(pmcs_waiter{}).pid == step.pid;
  has_exited_[step.tid] = step.kind != Kind::fork && !has_taken_over;
  return !has_exited_[step.tid];
}

void SwitchReplay::take(SchedulerStep& step, std::vector<EndedWait>& waits) {
  using enum SchedulerStep::Kind;
  constexpr std::uint32_t kMostThreadIds = 1U << 22U;
  if (step.tid == 0 || step.tid >= kMostThreadIds || std::cmp_less(step.time, rules_.floor)) return;
  if (!is_alive(step)) return;
  const pmcs_wait_moment at{static_cast<__u64>(step.time), step.tid, step.pid, static_cast<__u16>(step.cpu)};
  pmcs_waiters waiters = table();
  switch (step.kind) {
    case stack:
      return keep(std::move(*step.sample));
    case block:
    case preempt:
      return leave(at, step.kind == preempt);
    case arrive:
      return this->arrive(at, waits);
    case wake:
      // The record does not name the process, and may be of a thread that is out of the scope.
      if (pmcs_waiter_find(&waiters, step.tid) != nullptr)
        pmcs_wait_wake(&waiters, &rules_, &paces_[at.cpu], &at, false);
      return;
    case fork:
      return pmcs_wait_wake(&waiters, &rules_, &paces_[at.cpu], &at, true);
    case exit:
      has_exited_[step.tid] = true;
      take_start(step.tid);
      carried_.give_up_thread(step.tid, step.time, waits);
      return pmcs_wait_exit(&waiters, &paces_[at.cpu], &at);
  }
}

}  // namespace pmc::waits
