// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/fair_queue.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>

#include "unit/catch.h"

namespace pmc::testing {
namespace {

using collect::FairQueue;
using JobKeys = std::vector<FairQueue::Key>;

/// Jobs that run until they are let go. A job's user is its key's tens.
struct HeldJobs {
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    JobKeys started;
    std::set<FairQueue::Key> let_go;
    bool all_let_go = false;
  };

  explicit HeldJobs(const FairQueue::Timing& timing, FairQueue::Pace pace = {})
      : queue(timing, std::move(pace)) {}
  ~HeldJobs() { finish(0); }

  Nanos post(FairQueue::Key key, bool urgent = true) {
    const auto job = [key, state = shared] {
      std::unique_lock lock(state->mutex);
      state->started.push_back(key);
      state->changed.notify_all();
      state->changed.wait(lock, [&] { return state->all_let_go || state->let_go.contains(key); });
    };
    return queue.post(key / 10, key, job, urgent);
  }
  /// The jobs in the order of their starts, once there are so many.
  JobKeys started(std::size_t count) {
    for (;;) {
      queue.supervise();
      std::unique_lock lock(shared->mutex);
      if (shared->started.size() >= count) return shared->started;
      shared->changed.wait_for(lock, std::chrono::milliseconds(1));
    }
  }
  void let_go(FairQueue::Key key) {
    const std::lock_guard lock(shared->mutex);
    shared->let_go.insert(key);
    shared->changed.notify_all();
  }
  JobKeys finish(std::size_t count) {
    std::unique_lock lock(shared->mutex);
    shared->all_let_go = true;
    shared->changed.notify_all();
    lock.unlock();
    return started(count);
  }

  std::shared_ptr<Shared> shared = std::make_shared<Shared>();
  FairQueue queue;
};

constexpr FairQueue::Timing kOneAtATime{.slow_after = kHour};

}  // namespace

TEST_CASE("users take turns, and each one's newest urgent job goes first") {
  HeldJobs jobs(kOneAtATime);
  const Nanos busy_since = jobs.post(10);
  jobs.started(1);
  CHECK(jobs.post(11) == busy_since);
  jobs.post(12);
  jobs.post(13, false);
  CHECK(jobs.post(20) > busy_since);
  jobs.post(21);
  jobs.post(30);
  CHECK(jobs.finish(7) == JobKeys{10, 21, 30, 12, 20, 11, 13});
}

TEST_CASE("a newcomer starts beside slow jobs, of which no user has more than two") {
  HeldJobs jobs({.slow_after = 0, .new_for = kHour, .blocked_after = kHour});
  for (const FairQueue::Key key : {10, 11}) {
    jobs.post(key);
    jobs.started(key - 9);
  }
  jobs.post(12);
  jobs.post(20);
  CHECK(jobs.started(3) == JobKeys{10, 11, 20});
  jobs.post(30);
  jobs.let_go(10);
  CHECK(jobs.started(4) == JobKeys{10, 11, 20, 30});
  CHECK(jobs.queue.drop_last(1) == 12);
}

TEST_CASE("a user's second thread is only for new jobs") {
  HeldJobs jobs({.slow_after = 0, .new_for = 0, .blocked_after = kHour});
  jobs.post(10);
  jobs.started(1);
  jobs.post(11);
  jobs.post(20);
  CHECK(jobs.started(2) == JobKeys{10, 20});
  CHECK(jobs.queue.drop_last(1) == 11);
  CHECK(!jobs.queue.drop_last(1));
}

TEST_CASE("after a slow job, a user's jobs are taken from the other end") {
  HeldJobs jobs({.slow_after = 0, .new_for = 0, .blocked_after = kHour});
  jobs.post(10);
  jobs.started(1);
  for (const FairQueue::Key key : {11, 12, 13, 14}) jobs.post(key);
  jobs.post(15, false);
  CHECK(jobs.finish(6) == JobKeys{10, 11, 14, 12, 13, 15});
}

TEST_CASE("jobs that are blocked leave room for others") {
  HeldJobs jobs({.slow_after = 0, .blocked_after = 0});
  for (const FairQueue::Key key : {10, 20, 30, 40}) jobs.post(key);
  CHECK(jobs.started(4).size() == 4);
}

TEST_CASE("a job that another user needs does not wait behind its first user's") {
  HeldJobs jobs(kOneAtATime);
  jobs.post(10);
  jobs.started(1);
  for (const FairQueue::Key key : {11, 12, 13}) jobs.post(key);
  jobs.post(14, false);
  CHECK(jobs.queue.hasten(11, 1, 2));
  CHECK(!jobs.queue.hasten(11, 2, 1));
  CHECK(!jobs.queue.hasten(14, 1, 1));
  CHECK(jobs.finish(5) == JobKeys{10, 11, 14, 13, 12});
}

TEST_CASE("the pace holds back only the users whose jobs have lately run") {
  const auto lifted = std::make_shared<std::atomic<bool>>();
  HeldJobs jobs({.slow_after = kHour}, [lifted](Nanos lately) { return *lifted || lately == 0; });
  jobs.post(11);
  jobs.started(1);
  jobs.post(12);
  jobs.let_go(11);
  jobs.post(21);
  jobs.started(2);
  jobs.let_go(21);
  jobs.post(31);
  CHECK(jobs.started(3) == JobKeys{11, 21, 31});
  *lifted = true;
  CHECK(jobs.finish(4).back() == 12);
}

}  // namespace pmc::testing
