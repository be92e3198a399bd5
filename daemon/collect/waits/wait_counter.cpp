// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/wait_counter.h"

#include <algorithm>
#include <cmath>

#include "collect/source/slice_pool.h"

namespace pmc::waits {
namespace {

/// A thread has hardly run if it had less than one part in so many of a CPU,
constexpr Nanos kIdleParts = 100;
/// over the last one to two spans of this length.
constexpr Nanos kIdleSpan = 10 * kSecond;

struct Part {
  Nanos time = 0;
  bool is_ready = false;
  std::uint64_t weight = 0;
  std::uint32_t repeats = 1;
};

}  // namespace

WaitCounter::Thread& WaitCounter::thread_of(const EndedWait& ended) {
  const auto [entry, is_new] = threads_.try_emplace(ended.sample.tid);
  Thread& thread = entry->second;
  thread.is_gone = false;
  const auto ran = static_cast<Nanos>(ended.wait.ran);
  if (is_new) {
    for (double& credit : thread.credits) credit = std::uniform_real_distribution()(random_);
  }
  // Its time also falls when the hook begins again, or another thread gets its ID.
  if (is_new || ran < thread.newer.ran)
    thread.older = thread.newer = {static_cast<Nanos>(ended.wait.since) - ran, 0};
  return thread;
}

bool WaitCounter::has_hardly_run(Thread& thread, const pmcs_wait& wait) {
  const Mark now{static_cast<Nanos>(wait.until), static_cast<Nanos>(wait.ran)};
  if (now.time - thread.newer.time >= kIdleSpan) thread.older = std::exchange(thread.newer, now);
  return (now.ran - thread.older.ran) * kIdleParts < now.time - thread.older.time;
}

// A short wait weighs more than its length, and each part of it gets its share of that. So the weights
// keep their mean however a wait is divided.
void WaitCounter::add_ended(EndedWait ended, Wait reason, const Limits& limits,
                            std::vector<Record>& records) {
  Thread& thread = thread_of(ended);
  const auto since = static_cast<Nanos>(ended.wait.since);
  const auto ready = static_cast<Nanos>(ended.wait.ready);
  const auto until = static_cast<Nanos>(ended.wait.until);
  if (until <= since) return;
  const double scale = static_cast<double>(ended.sample.weight) / static_cast<double>(until - since);
  const bool is_exact = ended.wait.until - ended.wait.since >= ended.wait.threshold;
  const auto unit = static_cast<double>(is_exact ? limits.period : ended.sample.weight);

  std::vector<Part> parts;
  const auto add_part = [&](Nanos length, Nanos time, bool is_ready) {
    const double weight = scale * static_cast<double>(length);
    if (ended.is_carried && length > 0) {
      parts.push_back({time, is_ready, static_cast<std::uint64_t>(length)});  // It rests on one stack.
    } else if (weight >= unit) {
      const double repeats = std::min<double>(std::round(weight / unit), UINT32_MAX);
      parts.push_back(
          {time, is_ready, static_cast<std::uint64_t>(weight), static_cast<std::uint32_t>(repeats)});
    } else if (double& credit = thread.credits.at(is_ready ? 1 : 0);
               length > 0 && (credit += weight / unit) >= 1) {
      credit -= 1;
      parts.push_back({time, is_ready, static_cast<std::uint64_t>(unit)});
    }
  };
  Nanos from = ended.is_carried ? since : std::max(since, thread.counted_until);
  const auto add_up_to = [&](Nanos to, Nanos time) {
    if (to <= from) return;
    add_part(std::min(to, ready) - from, time, false);
    add_part(to - std::max(from, ready), time, true);
    from = to;
  };
  const Nanos last = std::min(until, limits.end);
  for (const Nanos cut : limits.cuts) {
    if (cut < last && !ended.is_carried) add_up_to(cut, cut);
  }
  add_up_to(ended.is_carried ? until : last, last);

  const bool hardly_ran = has_hardly_run(thread, ended.wait);
  for (const Part& part : parts) {
    Sample sample = ended.sample;
    // Each sample's stack is its own, since the backlog may change it.
    if (sample.stack && &part != &parts.back()) *(sample.stack = source::make_stack()) = *ended.sample.stack;
    const Wait why = part.is_ready ? Wait::cpu : reason;
    const bool is_idle = (ended.wait.flags & PMCS_WAIT_KERNEL_THREAD) != 0 || (hardly_ran && !is_stall(why));
    sample.time = part.time;
    sample.weight = part.weight;
    sample.repeats = part.repeats;
    sample.event = event_;
    sample.flags = with_wait(is_idle ? kIdleThread : 0, why);
    records.emplace_back(std::move(sample));
  }
}

void WaitCounter::add_lasting(EndedWait lasting, Wait reason, const Limits& limits,
                              std::vector<Record>& records) {
  const std::uint32_t tid = lasting.sample.tid;
  const auto until = static_cast<Nanos>(lasting.wait.until);
  lasting.sample.weight = lasting.wait.until - lasting.wait.since;
  add_ended(std::move(lasting), reason, limits, records);
  Nanos& counted_until = threads_[tid].counted_until;
  counted_until = std::max(counted_until, until);
}

void WaitCounter::forget(const std::function<bool(std::uint32_t tid)>& is_gone) {
  std::erase_if(threads_, [](const auto& entry) { return entry.second.is_gone; });
  for (auto& [tid, thread] : threads_) thread.is_gone = is_gone(tid);
}

}  // namespace pmc::waits
