// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/jit/jit_reader.h"

#include <algorithm>

#include "base/os/clock.h"
#include "collect/jit/fair_shares.h"

namespace pmc::collect {
namespace {

constexpr Nanos kCostHalfLife = 10 * kSecond;
/// A read can block, so one user never has all of the pool's threads.
constexpr std::size_t kMostReadsOfUser = 4;
/// A worker serves only one user, so each keeps the turn until it has cost this much.
constexpr std::uint64_t kCostOfTurns = 1U << 20U;
constexpr Nanos kLongestPause = 50 * kMillisecond;
constexpr Nanos kPostponeFor = 20 * kMillisecond;

}  // namespace

bool JitReader::request(const std::shared_ptr<Runtime>& runtime) {
  if (!runtime->wants_reading()) return false;
  const std::lock_guard lock(mutex_);
  enqueue(runtime);
  post_turn();
  return true;
}

void JitReader::enqueue(const std::shared_ptr<Runtime>& runtime) {
  if (accounts_.size() >= sweep_at_) {
    std::erase_if(accounts_, [](const auto& account) { return account.first.expired(); });
    sweep_at_ = 2 * accounts_.size() + 16;
  }
  Account& account = accounts_[runtime];
  if (std::exchange(account.queued, true)) return;
  const Nanos halvings = (os::monotonic_now() - account.halved) / kCostHalfLife;
  account.cost >>= std::min<Nanos>(halvings, 63);
  account.halved += halvings * kCostHalfLife;
  users_[runtime->user()].queue.emplace(account.cost, runtime);
}

JitReader::Users::iterator JitReader::next_user() {
  const auto is_ready = [](const Users::value_type& user) {
    return !user.second.queue.empty() && user.second.reading < kMostReadsOfUser;
  };
  const bool goes_on = last_users_cost_ < kCostOfTurns;
  const auto later = std::find_if(goes_on ? users_.lower_bound(last_user_) : users_.upper_bound(last_user_),
                                  users_.end(), is_ready);
  return later != users_.end() ? later : std::ranges::find_if(users_, is_ready);
}

/// Each turn has a strand of its own, so the next goes to another thread if this one blocks.
void JitReader::post_turn() {
  if (turn_posted_ || next_user() == users_.end()) return;
  const auto burst = static_cast<Nanos>(limits_.reading_burst * kSecond / limits_.reading_rate);
  const Nanos pause = hurried_ ? 0 : std::max<Nanos>(paid_until_ - burst - os::monotonic_now(), 0);
  const auto turn = [self = shared_from_this(), too_early = pause > kLongestPause] {
    if (!too_early) return self->take_turn();
    const std::lock_guard lock(self->mutex_);
    self->turn_posted_ = false;
    self->post_turn();
  };
  turn_posted_ = io_pool_.post(++turns_, turn, std::min(pause, kLongestPause));
}

void JitReader::take_turn() {
  std::shared_ptr<Runtime> runtime;  // Destroyed after the lock is released.
  std::unique_lock lock(mutex_);
  turn_posted_ = false;
  const auto user = next_user();
  if (user == users_.end()) return;
  if (std::exchange(last_user_, user->first) != user->first) last_users_cost_ = 0;
  runtime = user->second.queue.extract(user->second.queue.begin()).mapped().lock();
  ++user->second.reading;
  post_turn();
  lock.unlock();

  Runtime::Reading reading;
  try {
    if (runtime) reading = runtime->read();
    if (*memory > limits_.memory) make_room();
  } catch (const std::exception&) {
    // As for want of memory. The runtime's next look asks again.
  }

  lock.lock();
  if (runtime) settle(runtime, reading);
  if (--user->second.reading == 0 && user->second.queue.empty()) users_.erase(user);
  if (users_.empty()) idle_.notify_all();
  post_turn();
}

void JitReader::settle(const std::shared_ptr<Runtime>& runtime, const Runtime::Reading& reading) {
  failing_ = reading.outcome == Runtime::Reading::failed;
  Account& account = accounts_[runtime];
  account.queued = false;
  account.cost += reading.cost;
  last_users_cost_ += failing_ ? kCostOfTurns : reading.cost;
  paid_until_ = std::max(paid_until_, os::monotonic_now()) +
                static_cast<Nanos>(reading.cost * kSecond / limits_.reading_rate);
  if (reading.outcome == Runtime::Reading::under_way) return postpone(runtime);
  if (!failing_ && runtime->wants_reading()) enqueue(runtime);
}

void JitReader::postpone(const std::shared_ptr<Runtime>& runtime) {
  const auto come_back = [self = shared_from_this(), weak = Weak(runtime)] {
    const std::shared_ptr<Runtime> held = weak.lock();
    const std::lock_guard lock(self->mutex_);
    --self->postponed_;
    self->idle_.notify_all();
    if (!held) return;
    self->accounts_[held].queued = false;
    self->enqueue(held);
    self->post_turn();
  };
  if (!io_pool_.post(++turns_, come_back, kPostponeFor)) return;
  accounts_[runtime].queued = true;
  ++postponed_;
}

/// It frees an eighth more than it must, so that it is seldom needed.
void JitReader::make_room() {
  const std::size_t target = limits_.memory - limits_.memory / 8;
  std::vector<std::shared_ptr<Runtime>> runtimes;
  std::vector<Claim> claims;
  std::unique_lock lock(mutex_);
  for (const auto& [weak, account] : accounts_) runtimes.push_back(weak.lock());
  lock.unlock();
  std::erase_if(runtimes, [](const auto& runtime) { return !runtime || runtime->memory() == 0; });
  for (const auto& runtime : runtimes) claims.push_back({runtime->user(), runtime->memory()});
  const std::vector<std::size_t> shares = fair_shares(claims, target);

  std::multimap<std::size_t, std::size_t, std::greater<>> payers;  // By how much each is over its share.
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (claims[i].amount > shares[i]) payers.emplace(claims[i].amount - shares[i], i);
  }
  while (!payers.empty() && *memory > target) {
    const std::size_t i = payers.extract(payers.begin()).mapped();
    bool freed = false;
    runtimes[i]->with_code([&](RuntimeCode& code) { freed = code.forget(); });
    const std::size_t left = runtimes[i]->memory();
    if (freed && left > shares[i]) payers.emplace(left - shares[i], i);
  }
}

void JitReader::hurry() {
  const std::lock_guard lock(mutex_);
  hurried_ = true;
}

bool JitReader::wait(Nanos deadline) {
  io_pool_.supervise();
  std::unique_lock lock(mutex_);
  return idle_.wait_for(lock, std::chrono::nanoseconds(deadline - os::monotonic_now()),
                        [this] { return users_.empty() && postponed_ == 0; });
}

}  // namespace pmc::collect
