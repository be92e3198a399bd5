// SPDX-License-Identifier: GPL-2.0-or-later
// Spreads quick walks over more threads while one cannot keep up with them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "collect/stacks/quick_walker.h"

namespace pmc::collect {

/// Raises the calling thread's priority, where that is allowed. With an equal share of a crowded CPU,
/// counting falls behind, and copied stacks are dropped.
void hurry_counting();

/// For the counting thread, which takes part in the work.
class WalkPool : NonCopyable {
 public:
  struct Job {
    const Sample* sample = nullptr;
    const process::Process* process = nullptr;  ///< Null if it is not to be walked here.
    const QuickWalker* walker = nullptr;
    std::optional<QuickWalker::Walk> walk;
  };
  /// With the counting thread.
  static constexpr unsigned kMostThreads = 8;

  WalkPool(const UnwindRules& rules, std::size_t depth) : rules_(rules), depth_(depth) {
    walkers_.emplace_back(rules, depth);
  }
  ~WalkPool();

  /// Returns when all are done. Their walks are valid until the next call.
  void run(std::span<Job> jobs);
  /// From now on so many threads share the work, if they can be started.
  void use_threads(unsigned threads);
  [[nodiscard]] unsigned threads() const { return active_; }
  /// What the threads other than the caller have taken.
  [[nodiscard]] Nanos cpu_time() const { return cpu_time_; }

 private:
  void serve(QuickWalker& walker);
  void work(QuickWalker& walker);

  const UnwindRules& rules_;
  const std::size_t depth_;
  std::deque<QuickWalker> walkers_;  ///< The first is the caller's.
  std::vector<std::thread> threads_;
  unsigned active_ = 1;
  std::span<Job> jobs_;
  std::atomic<std::size_t> next_job_ = 0;
  std::atomic<Nanos> cpu_time_ = 0;

  std::mutex mutex_;
  std::condition_variable wanted_;
  std::condition_variable done_;
  unsigned vacancies_ = 0;  ///< So many more threads may join in the present jobs.
  unsigned working_ = 0;
  bool closing_ = false;
};

}  // namespace pmc::collect
