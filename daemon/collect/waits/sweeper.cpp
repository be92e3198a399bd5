// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/sweeper.h"

#include <algorithm>

#include "base/os/clock.h"
#include "base/os/process_tree.h"
#include "collect/waits/wait_sample.h"

namespace pmc::waits {
namespace {

/// The backlog takes each round whole, so a sweep of many threads is spread over several.
constexpr std::size_t kMostSweptBytes = 6U << 20U;
/// Beside its copy, what a sample takes.
constexpr std::size_t kSweptSampleBytes = 512;
/// A job's answers come together.
constexpr std::size_t kThreadsForJob = 64;
/// A thread that sleeps on may be moved to another cgroup.
constexpr Nanos kCheckAgainAfter = 30 * kSecond;

}  // namespace

Sweeper::Sweeper(Hook& hook, std::shared_ptr<ThreadReader> reader, source::Scope scope)
    : hook_(hook), reader_(std::move(reader)), scope_(std::move(scope)) {}

void Sweeper::restart(Nanos started) {
  const bool is_first = std::exchange(started_, started) == 0;
  for (auto& [tid, known] : known_) known = {.pid = known.pid, .earlier = std::move(known.reading)};
  if (is_first && scope_.before_exec) return;
  const auto list = [mailbox = mailbox_, started, roots = scope_.pids,
                     lineage = lineage_ != nullptr ? std::optional(*lineage_) : std::nullopt] {
    std::vector<std::pair<std::uint32_t, std::uint32_t>> listed;
    for (const std::uint32_t pid : roots.empty() ? os::numbered_entries("/proc") : roots) {
      if (lineage && !lineage->includes(pid)) continue;
      for (const std::uint32_t tid : os::threads_of(pid)) listed.emplace_back(pid, tid);
    }
    const std::lock_guard lock(mailbox->mutex);
    mailbox->listed = std::move(listed);
    mailbox->listed_for = started;
  };
  is_listed_ = !own_pool_.post(0, list);
}

void Sweeper::take_mail() {
  std::unique_lock lock(mailbox_->mutex);
  std::vector<Answer> answers = std::exchange(mailbox_->answers, {});
  const bool has_list = !is_listed_ && mailbox_->listed_for == started_;
  const auto listed = has_list ? std::exchange(mailbox_->listed, {}) : decltype(Mailbox::listed)();
  lock.unlock();
  for (Answer& answer : answers) {
    const auto known = known_.find(answer.tid);
    if (known == known_.end() || known->second.since != answer.since) continue;
    known->second.is_awaited = known->second.is_awaited && !answer.is_final;
    known->second.reading = std::make_shared<const ThreadReading>(std::move(answer.reading));
  }
  if (!has_list) return;
  for (const auto& [pid, tid] : listed) {
    known_[tid].pid = pid;
    known_[tid].is_old = !has_run_.contains(tid);
  }
  is_listed_ = true;
  has_run_.clear();
  // There may be many, so they are not left for the first window's end.
  if (!gathered_) sweeps_.push_front({.time = started_ + 1, .counts = false});
}

void Sweeper::note_running(std::uint32_t tid) {
  if (!is_listed_) has_run_.insert(tid);
  if (const auto known = known_.find(tid); known != known_.end()) known->second.is_old = false;
}

bool Sweeper::knows(std::uint32_t tid) const {
  return known_.contains(tid) || find_waiter(hook_.table(), tid);
}

std::optional<pmcs_waiter> Sweeper::wait_of(std::uint32_t tid) const {
  if (const std::optional<pmcs_waiter> waiter = find_waiter(hook_.table(), tid))
    return waiter->since != 0 ? waiter : std::nullopt;
  const auto known = known_.find(tid);
  if (known == known_.end() || !known->second.is_old) return std::nullopt;
  const ThreadReading* reading = known->second.reading.get();
  return pmcs_waiter{.tid = tid,
                     .pid = known->second.pid,
                     .since = static_cast<__u64>(started_),
                     .cpu = static_cast<__u16>(reading != nullptr ? reading->cpu : 0)};
}

bool Sweeper::is_wanted(const pmcs_waiter& waiter, const Sweep& sweep) const {
  const auto since = static_cast<Nanos>(waiter.since);
  return since != 0 && since < sweep.time && (sweep.time - since >= sweep.least_age || since == started_) &&
         (lineage_ == nullptr || lineage_->includes(waiter.pid));
}

bool Sweeper::needs_reading(const pmcs_waiter& waiter, const Known& known, Nanos now) const {
  if (known.checked == 0)
    return hook_.sample_at_start(waiter) == nullptr || std::cmp_less(waiter.since, doubted_);
  return known.checked < std::max(doubted_, now - kCheckAgainAfter) ||
         (known.reading && !known.is_awaited && reader_->could_tell_more(*known.reading));
}

void Sweeper::gather(const Sweep& sweep, bool may_read) {
  std::unordered_map<std::uint32_t, Known> before = std::exchange(known_, {});
  std::map<std::uint32_t, std::vector<ThreadReader::Wanted>> unread;
  gathered_.emplace();
  const Nanos now = os::monotonic_now();
  const auto take = [&](const pmcs_waiter& waiter, Known known) {
    const bool is_same = std::cmp_equal(known.since, waiter.since);
    const bool is_due = is_wanted(waiter, sweep);
    if (!is_due && !is_same && !known.is_old) return;
    if (!is_same) {
      known = {.pid = waiter.pid,
               .is_old = known.is_old,
               .since = static_cast<Nanos>(waiter.since),
               .earlier = known.is_old ? known.earlier : nullptr};
    }
    if (is_due && may_read && needs_reading(waiter, known, now)) {
      known.checked = now;
      known.is_awaited = true;
      unread[waiter.pid].push_back(
          {waiter.tid, known.reading ? known.reading : std::exchange(known.earlier, {})});
    }
    if (is_due && may_read && known.checked == 0) known.checked = now;
    if (is_due) gathered_->push_back(waiter.tid);
    known_[waiter.tid] = std::move(known);
  };
  for (pmcs_waiter& slot : hook_.table().slots) {
    if (std::atomic_ref(slot.tid).load(std::memory_order_relaxed) == 0) continue;
    const pmcs_waiter waiter = copy_of(slot);
    // Records that were lost may have hidden its descent.
    if (waiter.ignored != 0 && lineage_ != nullptr && lineage_->includes(waiter.pid))
      std::atomic_ref(slot.ignored).store(0);
    auto known = before.extract(waiter.tid);
    if (known) known.mapped().is_old = false;
    if (waiter.since != 0) take(waiter, known ? std::move(known.mapped()) : Known());
  }
  for (auto& [tid, known] : before) {
    const bool is_awake = known.reading && !known.reading->is_blocked;
    if (known.is_old && !is_awake)
      take({.tid = tid, .pid = known.pid, .since = static_cast<__u64>(started_)}, known);
    if (!known.is_old && !is_listed_) known_[tid] = std::move(known);
  }
  if (sweep.counts) size_ = gathered_->size();
  ask(std::move(unread));
}

void Sweeper::ask(std::map<std::uint32_t, std::vector<ThreadReader::Wanted>> by_process) {
  if (by_process.empty()) return;
  own_pool_.post(0, [reader = reader_] { reader->refresh_kernel(); });
  const RegisterReader registers = hook_.register_reader();
  for (auto& [process, all] : by_process) {
    for (std::span left(all); !left.empty(); left = left.subspan(std::min(left.size(), kThreadsForJob))) {
      const std::span part = left.first(std::min(left.size(), kThreadsForJob));
      std::vector<Answer> asked;
      for (const ThreadReader::Wanted& wanted : part) asked.push_back({wanted.tid, known_[wanted.tid].since});
      const auto read = [reader = reader_, mailbox = mailbox_, registers, pid = process, asked,
                         threads = std::vector(part.begin(), part.end())] {
        reader->read(pid, threads, registers, [&](const std::vector<ThreadReading>& readings, bool is_final) {
          const std::lock_guard lock(mailbox->mutex);
          for (std::size_t index = 0; index < asked.size(); ++index)
            mailbox->answers.push_back({asked[index].tid, asked[index].since, is_final, readings[index]});
        });
      };
      if (pool_.post(process, read)) continue;
      for (const ThreadReader::Wanted& wanted : part) known_[wanted.tid].is_awaited = false;
    }
  }
}

bool Sweeper::is_read(Nanos known) const {
  return std::ranges::all_of(*gathered_, [&](std::uint32_t tid) {
    const Known& thread = known_.at(tid);
    return !thread.is_awaited && (!thread.reading || thread.reading->time <= known);
  });
}

const ThreadReading* Sweeper::reading_of(const EndedWait& ended) const {
  const auto found = known_.find(ended.sample.tid);
  if (found == known_.end()) return nullptr;
  const Known& known = found->second;
  const bool is_valid = known.reading && std::cmp_equal(known.since, ended.wait.since) &&
                        std::cmp_less_equal(known.reading->time, ended.wait.until);
  return is_valid ? known.reading.get() : nullptr;
}

// A wait that has ended since is the hook's to sample.
std::size_t Sweeper::count_one(std::uint32_t tid, const Sweep& sweep, Nanos known, const Counter& count) {
  const std::optional<pmcs_waiter> waiter = wait_of(tid);
  if (!waiter || !is_wanted(*waiter, sweep)) return 0;
  EndedWait lasting{{.pid = waiter->pid, .tid = tid},
                    {.since = waiter->since, .until = static_cast<__u64>(known)}};
  const ThreadReading* reading = reading_of(lasting);
  const Sample* at_start = hook_.sample_at_start(*waiter);
  const auto time = static_cast<__u64>(sweep.time);
  lasting.wait = {.since = waiter->since,
                  .ready = waiter->ready != 0 ? std::min(waiter->ready, time) : time,
                  .until = time,
                  .ran = waiter->ran,
                  .flags = waiter->flags};
  Wait reason = (waiter->flags & PMCS_WAIT_IO) != 0 ? Wait::disk : Wait::other;
  const SampledStack* stack = nullptr;
  if (reading != nullptr && (!reading->stack || (!reading->is_blocked && waiter->ready == 0))) return 0;
  if (at_start != nullptr) {
    lasting.sample = *at_start;
    stack = at_start->stack.get();
    reason = reason_of(lasting, *reader_->kernel());
  } else if (reading != nullptr) {
    lasting.sample.cgroup = reading->cgroup;
    stack = reading->stack.get();
    reason = reason_by(reading->clues, reason == Wait::disk, arguments_in(*stack));
    if (reading->is_kernel_thread) lasting.wait.flags |= PMCS_WAIT_KERNEL_THREAD;
  } else if (known_.at(tid).is_old || !scope_.cgroup.empty()) {
    return 0;  // It is not known to wait, or to be in the scope. The next sweep may tell.
  }
  lasting.sample.cpu = waiter->cpu;
  count(std::move(lasting), stack, reason);
  return kSweptSampleBytes + (stack != nullptr ? stack->slice.size() : 0);
}

std::optional<Nanos> Sweeper::next_count() const {
  const auto first = std::ranges::find_if(sweeps_, &Sweep::counts);
  return first != sweeps_.end() ? std::optional(first->time) : std::nullopt;
}

void Sweeper::advance(Nanos known, bool is_last, const Counter& count) {
  pool_.supervise();
  take_mail();
  for (std::size_t bytes = 0; !sweeps_.empty(); sweeps_.pop_front(), gathered_.reset()) {
    const Sweep& sweep = sweeps_.front();
    const bool is_overdue = is_last || os::monotonic_now() >= sweep.deadline;
    if (known < sweep.time || (!is_listed_ && !is_overdue)) return;
    if (!gathered_) gather(sweep, !is_last);
    if (!is_overdue && !is_read(known)) return;
    // A process that holds its reader up delays only one window.
    for (const std::uint32_t tid : sweep.counts ? *gathered_ : std::vector<std::uint32_t>())
      known_.at(tid).is_awaited = false;
    for (; sweep.counts && !gathered_->empty(); gathered_->pop_back()) {
      if (bytes > kMostSweptBytes && !is_last) return;
      bytes += count_one(gathered_->back(), sweep, known, count);
    }
  }
}

}  // namespace pmc::waits
