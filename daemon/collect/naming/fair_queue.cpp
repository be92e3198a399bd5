// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/fair_queue.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "base/os/clock.h"
#include "collect/naming/io_pool.h"

namespace pmc::collect {

class FairQueue::State : public std::enable_shared_from_this<State> {
 public:
  State(const Timing& timing, Pace pace) : timing_(timing), pace_(std::move(pace)) {}

  Nanos post(User user, Key key, Job job, bool urgent) {
    const Nanos now = os::monotonic_now();
    const std::lock_guard lock(mutex_);
    if (stopped_) return now;
    Account& account = account_of(user, now);
    account.jobs.insert(urgent ? account.jobs.end() : account.jobs.begin(),
                        {key, std::move(job), now, urgent});
    wake(now);
    return account.busy_since;
  }

  bool hasten(Key key, User owner, User needer) {
    const Nanos now = os::monotonic_now();
    const std::lock_guard lock(mutex_);
    const auto giver = accounts_.find(owner);
    if (giver == accounts_.end()) return false;
    std::deque<Entry>& jobs = giver->second.jobs;
    const auto entry = std::ranges::find(jobs, key, &Entry::key);
    if (entry == jobs.end()) return false;
    const auto taker = accounts_.find(needer);
    const bool moves = taker == accounts_.end() || taker->second.jobs.size() < jobs.size();
    if (!moves && entry->urgent) return false;
    Entry hastened{key, std::move(entry->job), now, true};
    jobs.erase(entry);
    account_of(moves ? needer : owner, now).jobs.push_back(std::move(hastened));
    close_if_idle(owner);
    wake(now);
    return moves;
  }

  std::optional<Key> drop_last(User user) {
    Entry dropped;  // It is destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    const auto account = accounts_.find(user);
    if (account == accounts_.end() || account->second.jobs.empty()) return std::nullopt;
    dropped = std::move(account->second.jobs.front());
    account->second.jobs.pop_front();
    close_if_idle(user);
    return dropped.key;
  }

  void supervise() {
    const std::lock_guard lock(mutex_);
    if (!accounts_.empty()) wake(os::monotonic_now());
  }

  void stop() {
    std::map<User, Account> dropped;  // They are destroyed after the lock is released.
    std::unique_lock lock(mutex_);
    if (std::exchange(stopped_, true)) return;
    dropped.swap(accounts_);
    changed_.notify_all();
    changed_.wait_for(lock, std::chrono::nanoseconds(kStopsWithin), [this] { return threads_ == 0; });
  }

 private:
  static constexpr std::size_t kMostAtOnce = 3;
  static constexpr std::size_t kMostThreads = 16;
  static constexpr Nanos kLately = 15 * kSecond;
  static constexpr Nanos kStopsWithin = 100 * kMillisecond;

  struct Entry {
    Key key = 0;
    Job job;
    Nanos posted = 0;
    bool urgent = true;
  };
  struct Account {
    Nanos busy_since = 0;
    std::deque<Entry> jobs;  ///< Those that wait: the urgent ones last, oldest first.
    std::size_t running = 0;
    std::uint64_t last_turn = 0;
    bool oldest_first = false;
  };
  using Accounts = std::map<User, Account>;

  Account& account_of(User user, Nanos now) {
    return accounts_.try_emplace(user, Account{.busy_since = now}).first->second;
  }

  void close_if_idle(User user) {
    const Account& account = accounts_.at(user);
    if (account.jobs.empty() && account.running == 0) accounts_.erase(user);
  }

  Nanos lately(User user, Nanos now) {
    std::erase_if(done_, [now](const auto& entry) { return entry.first.second < (now - kLately) / kSecond; });
    Nanos sum = 0;
    for (auto entry = done_.lower_bound({user, 0}); entry != done_.end() && entry->first.first == user;
         ++entry)
      sum += entry->second;
    return sum;
  }

  /// The user whose job may start now, if there is one.
  Accounts::iterator next_turn(Nanos now) {
    auto next = accounts_.end();
    if (!starts_.empty() && now - starts_.back() < timing_.slow_after) return next;
    const auto active = static_cast<std::size_t>(
        std::ranges::count_if(starts_, [&](Nanos start) { return now - start < timing_.blocked_after; }));
    if (active >= kMostAtOnce) return next;
    const auto rank = [](const Account& account) { return std::pair(account.running, account.last_turn); };
    for (auto entry = accounts_.begin(); entry != accounts_.end(); ++entry) {
      const Account& account = entry->second;
      if (account.jobs.empty() || (pace_ && !pace_(lately(entry->first, now)))) continue;
      // The second thread also serves a user whose first is blocked, as no other job would then be active.
      const bool second = account.running == 1 && active + 1 < kMostAtOnce &&
                          (active == 0 || now - account.jobs.back().posted < timing_.new_for);
      if ((account.running == 0 || second) && (next == accounts_.end() || rank(account) < rank(next->second)))
        next = entry;
    }
    return next;
  }

  static Job take_next(Account& account) {
    std::deque<Entry>& jobs = account.jobs;
    auto next = account.oldest_first && account.running == 0 ? std::ranges::find(jobs, true, &Entry::urgent)
                                                             : jobs.end();
    if (next == jobs.end()) --next;
    Job job = std::move(next->job);
    jobs.erase(next);
    return job;
  }

  void wake(Nanos now) {
    if (next_turn(now) == accounts_.end()) return;
    if (threads_ > starts_.size()) {
      changed_.notify_one();
    } else if (threads_ < kMostThreads && start_naming_thread([self = shared_from_this()] { self->run(); })) {
      ++threads_;
    }
  }

  void run() {
    std::unique_lock lock(mutex_);
    while (!stopped_) {
      const Nanos now = os::monotonic_now();
      const auto next = next_turn(now);
      if (next == accounts_.end()) {
        changed_.wait(lock);
        continue;
      }
      const User user = next->first;
      Account& account = next->second;
      const bool second = account.running > 0;
      Job job = take_next(account);
      ++account.running;
      account.last_turn = ++turns_;
      const auto start = starts_.insert(starts_.end(), now);
      run_naming_job(std::move(job), lock);
      starts_.erase(start);
      if (stopped_) break;
      --account.running;
      const Nanos ended = os::monotonic_now();
      if (pace_) done_[{user, ended / kSecond}] += ended - now;
      if (!second && ended - now >= timing_.slow_after) account.oldest_first = !account.oldest_first;
      close_if_idle(user);
    }
    --threads_;
    changed_.notify_all();
  }

  const Timing timing_;
  const Pace pace_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Accounts accounts_;
  std::list<Nanos> starts_;                       ///< Of the jobs that are running, oldest first.
  std::map<std::pair<User, Nanos>, Nanos> done_;  ///< How long the jobs ran that ended in each second.
  std::size_t threads_ = 0;
  std::uint64_t turns_ = 0;
  bool stopped_ = false;
};

FairQueue::FairQueue(Pace pace) : FairQueue(Timing(), std::move(pace)) {}

FairQueue::FairQueue(const Timing& timing, Pace pace)
    : state_(std::make_shared<State>(timing, std::move(pace))) {}

FairQueue::~FairQueue() {
  state_->stop();
}

Nanos FairQueue::post(User user, Key key, Job job, bool urgent) {
  return state_->post(user, key, std::move(job), urgent);
}

bool FairQueue::hasten(Key key, User owner, User needer) {
  return state_->hasten(key, owner, needer);
}

std::optional<FairQueue::Key> FairQueue::drop_last(User user) {
  return state_->drop_last(user);
}

void FairQueue::supervise() {
  state_->supervise();
}

void FairQueue::stop() {
  state_->stop();
}

}  // namespace pmc::collect
