// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/stacks/walk_pool.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/quiet_thread.h"

namespace pmc::collect {
namespace {

/// Waking a thread takes about as long as these.
constexpr std::size_t kJobsAtOnce = 32;

/// Another thread wrote it, a round ago.
void prefetch(const SampledStack& stack) {
  constexpr std::size_t kLine = 64;
  constexpr std::size_t kMostBytes = 2048;
  for (const std::span<const std::byte> bytes :
       {std::as_bytes(std::span(stack.user)), std::span(stack.slice)}) {
    for (std::size_t at = 0; at < std::min(bytes.size(), kMostBytes); at += kLine)
      __builtin_prefetch(&bytes[at]);
  }
}

}  // namespace

void hurry_counting() {
  constexpr int kCountingNiceness = -8;
  setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), kCountingNiceness);
}

WalkPool::~WalkPool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wanted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WalkPool::use_threads(unsigned threads) {
  threads = std::clamp(threads, 1U, kMostThreads);
  try {
    while (threads_.size() + 1 < threads) {
      if (walkers_.size() == threads_.size() + 1) walkers_.emplace_back(rules_, depth_);
      threads_.push_back(os::quiet_thread("pmc-walk", [this, walker = &walkers_.back()] { serve(*walker); }));
    }
  } catch (const std::system_error&) {
    threads = static_cast<unsigned>(threads_.size() + 1);
  }
  active_ = threads;
}

void WalkPool::work(QuickWalker& walker) try {
  for (std::size_t first = 0; (first = next_job_.fetch_add(kJobsAtOnce)) < jobs_.size();) {
    const std::span<Job> some = jobs_.subspan(first, std::min(kJobsAtOnce, jobs_.size() - first));
    for (std::size_t i = 0; i < some.size(); ++i) {
      if (i + 1 < some.size() && some[i + 1].process != nullptr) prefetch(*some[i + 1].sample->stack);
      if (some[i].process == nullptr) continue;
      some[i].walker = &walker;
      some[i].walk = walker.walk(*some[i].sample, *some[i].process);
    }
  }
} catch (const std::bad_alloc&) {
  return;  // Jobs without a walk are left to the StackWalker.
}

void WalkPool::serve(QuickWalker& walker) {
  hurry_counting();
  Nanos accounted = 0;
  std::unique_lock lock(mutex_);
  for (;;) {
    wanted_.wait(lock, [this] { return vacancies_ > 0 || closing_; });
    if (closing_) return;
    --vacancies_;
    ++working_;
    lock.unlock();
    work(walker);
    const Nanos used = os::read_clock(CLOCK_THREAD_CPUTIME_ID);
    cpu_time_ += used - std::exchange(accounted, used);
    lock.lock();
    if (--working_ == 0) done_.notify_one();
  }
}

// A thread that gets no CPU in time is not waited for, since the others take its jobs.
void WalkPool::run(std::span<Job> jobs) {
  for (QuickWalker& walker : walkers_) walker.clear();
  jobs_ = jobs;
  next_job_ = 0;
  const auto helpers =
      static_cast<unsigned>(std::min<std::size_t>(active_ - 1, jobs.size() / (2 * kJobsAtOnce)));
  if (helpers == 0) return work(walkers_.front());
  std::unique_lock lock(mutex_);
  vacancies_ = helpers;
  lock.unlock();
  wanted_.notify_all();
  work(walkers_.front());
  lock.lock();
  vacancies_ = 0;
  done_.wait(lock, [this] { return working_ == 0; });
}

}  // namespace pmc::collect
