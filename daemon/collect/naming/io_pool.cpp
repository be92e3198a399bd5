// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/io_pool.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/os/clock.h"
#include "base/os/quiet_thread.h"

namespace pmc::collect {

bool start_naming_thread(std::function<void()> run) try {
  os::quiet_thread("pmc-names", std::move(run)).detach();
  return true;
} catch (const std::system_error&) {
  return false;
}

void run_naming_job(std::function<void()> job, std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  try {
    job();
  } catch (const std::exception&) {
    // A job that fails, as for want of memory, leaves its code unnamed. Sampling goes on.
  }
  job = nullptr;
  lock.lock();
}

/// A job counts as blocked by how long its thread has used no CPU, so a slow machine is no cause.
class IoPool::Workers : public std::enable_shared_from_this<Workers> {
 public:
  bool post(std::uint64_t strand, Job job, Nanos delay) {
    const Nanos now = os::monotonic_now();
    const std::lock_guard lock(mutex_);
    // A job that posts another is not blocked, however long it has waited for the Symbolizer.
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    if (const auto caller = std::ranges::find(workers_, clock, &Worker::clock); caller != workers_.end())
      caller->progressed = now;
    if (stopped_ || queue_.size() >= kMostWaiting || is_given_up(strand, now)) return false;
    const auto added = queue_.emplace(now + delay, Entry{strand, std::move(job)});
    if (workers_.empty()) spawn();
    if (added == queue_.begin() || workers_.size() > 1) work_.notify_one();
    return true;
  }

  void supervise() {
    const std::lock_guard lock(mutex_);
    replace_blocked(os::monotonic_now());
  }

  void wait(Nanos limit) {
    const Nanos began = os::monotonic_now();
    std::unique_lock lock(mutex_);
    for (Nanos now = began; now < began + limit; now = os::monotonic_now()) {
      replace_blocked(now);
      if (!has_work_due_by(began, now)) return;
      awaited_until_ = began;
      done_.wait_for(lock, std::chrono::nanoseconds(kReplaceAfter / 4));
    }
  }

  void stop() {
    std::multimap<Nanos, Entry> dropped;  // Destroyed after the lock is released.
    std::unique_lock lock(mutex_);
    if (std::exchange(stopped_, true)) return;
    dropped.swap(queue_);
    work_.notify_all();
    done_.wait_for(lock, std::chrono::nanoseconds(kReplaceAfter), [this] { return workers_.empty(); });
  }

 private:
  static constexpr std::size_t kMostWaiting = 16384;
  static constexpr std::size_t kMostThreads = 16;
  static constexpr Nanos kReplaceAfter = 100 * kMillisecond;
  static constexpr Nanos kGiveUpAfter = 3 * kSecond;

  struct Entry {
    std::uint64_t strand;
    Job job;
  };
  struct Worker {
    clockid_t clock = 0;
    bool busy = false;
    std::uint64_t strand = 0;
    Nanos due = 0;
    Nanos cpu_time = 0;
    Nanos progressed = 0;

    [[nodiscard]] bool blocked_for(Nanos time, Nanos now) const { return busy && now - progressed > time; }
  };

  [[nodiscard]] bool is_given_up(std::uint64_t strand, Nanos now) const {
    // Progress is only seen by supervising, so go by the last look.
    const Nanos seen = std::min(now, supervised_);
    const auto lost = [&](const Worker& worker) { return worker.blocked_for(kGiveUpAfter, seen); };
    return std::ranges::any_of(
               workers_, [&](const Worker& worker) { return worker.strand == strand && lost(worker); }) ||
           (workers_.size() == kMostThreads && std::ranges::all_of(workers_, lost));
  }

  [[nodiscard]] bool has_work_due_by(Nanos due, Nanos now) const {
    const auto running = [&](const Worker& worker) {
      return worker.busy && worker.due <= due && !worker.blocked_for(kGiveUpAfter, now);
    };
    return std::ranges::any_of(workers_, running) ||
           std::any_of(queue_.begin(), queue_.upper_bound(due),
                       [&](const auto& entry) { return !is_given_up(entry.second.strand, now); });
  }

  void replace_blocked(Nanos now) {
    supervised_ = now;
    for (Worker& worker : workers_) {
      const Nanos cpu_time = worker.busy ? os::read_clock(worker.clock) : worker.cpu_time;
      if (std::exchange(worker.cpu_time, cpu_time) != cpu_time) worker.progressed = now;
    }
    const auto blocked = [&](const Worker& worker) { return worker.blocked_for(kReplaceAfter, now); };
    if (!queue_.empty() && workers_.size() < kMostThreads && std::ranges::all_of(workers_, blocked)) spawn();
  }

  void spawn() {
    const auto worker = workers_.emplace(workers_.end());
    // If it fails, the next look tries again.
    if (!start_naming_thread([workers = shared_from_this(), worker] { workers->run(worker); }))
      workers_.erase(worker);
  }

  void run(std::list<Worker>::iterator self) {
    std::unique_lock lock(mutex_);
    pthread_getcpuclockid(pthread_self(), &self->clock);
    while (!stopped_ && !is_spare(*self)) {
      const auto next =
          std::ranges::find_if(queue_, [this](const auto& entry) { return is_free(entry.second.strand); });
      const Nanos now = os::monotonic_now();
      if (next == queue_.end()) {
        work_.wait(lock);
      } else if (next->first > now) {
        work_.wait_for(lock, std::chrono::nanoseconds(next->first - now));
      } else {
        *self = {self->clock, true, next->second.strand, next->first, self->cpu_time, now};
        run_naming_job(std::move(queue_.extract(next).mapped().job), lock);
        self->busy = false;
        if (self->due <= awaited_until_) done_.notify_all();
      }
    }
    workers_.erase(self);
    work_.notify_all();
    done_.notify_all();
  }

  [[nodiscard]] bool is_free(std::uint64_t strand) const {
    return std::ranges::none_of(workers_,
                                [&](const Worker& worker) { return worker.busy && worker.strand == strand; });
  }

  [[nodiscard]] bool is_spare(const Worker& self) const {
    return std::ranges::any_of(workers_, [&](const Worker& worker) {
      return &worker != &self && !worker.blocked_for(kReplaceAfter, supervised_);
    });
  }

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable done_;
  std::multimap<Nanos, Entry> queue_;  ///< By the time at which each is due.
  std::list<Worker> workers_;
  Nanos supervised_ = 0;
  Nanos awaited_until_ = 0;
  bool stopped_ = false;
};

IoPool::IoPool() : workers_(std::make_shared<Workers>()) {}

IoPool::~IoPool() {
  workers_->stop();
}

bool IoPool::post(std::uint64_t strand, Job job, Nanos delay) {
  return workers_->post(strand, std::move(job), delay);
}

void IoPool::supervise() {
  workers_->supervise();
}

void IoPool::wait(Nanos limit) {
  workers_->wait(limit);
}

void IoPool::stop() {
  workers_->stop();
}

}  // namespace pmc::collect
