// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/jit/jit_watch.h"

#include <algorithm>

#include "base/os/clock.h"
#include "collect/jit/fair_shares.h"

namespace pmc::collect {
namespace {

// How often a runtime is looked at: while it is new or being sampled, and otherwise.
constexpr Nanos kBusyLook = 20 * kMillisecond;
constexpr Nanos kIdleLook = 500 * kMillisecond;
constexpr int kMostLooksOwed = Runtime::kBusyFor / kBusyLook;
constexpr std::size_t kReviewAfter = 64;

/// The user of each runtime, and each user's share of the total. A runtime claims what `amount` says.
template <typename Runtimes, typename Amount>
auto users_shares(const Runtimes& runtimes, std::size_t total, const Amount& amount) {
  struct Share {
    std::size_t claimed = 0;
    std::size_t granted = 0;
  };
  std::vector<std::uint32_t> users;
  std::map<std::uint32_t, Share> by_user;
  for (const auto& runtime : runtimes)
    by_user[users.emplace_back(runtime->user())].claimed += amount(*runtime);
  std::vector<Claim> claims;
  for (const auto& [user, share] : by_user) claims.push_back({user, share.claimed});
  const std::vector<std::size_t> granted = fair_shares(claims, total);
  for (std::size_t i = 0; i < claims.size(); ++i) by_user[claims[i].user].granted = granted[i];
  return std::pair(std::move(users), std::move(by_user));
}

}  // namespace

/// A runtime has at most two jobs in the pool: one for look_now(), and one for its next regular look.
struct JitWatch::Watched : Runtime {
  using Runtime::Runtime;

  std::atomic<bool> look_asked = false;
  std::atomic<bool> look_planned = false;
  std::atomic<int> looks_owed = 0;  ///< Samples earn looks.
  /// Its user has more than a share of the runtimes that are new or being sampled.
  std::atomic<bool> crowded = false;
  Nanos exited = 0;  ///< These two are for the counting thread.
  bool evicted = false;
};

JitWatch::JitWatch(std::shared_ptr<code::Symbolizer> symbolizer, const JitLimits& limits)
    : symbolizer_(std::move(symbolizer)), limits_(limits), reader_(std::make_shared<JitReader>(limits)) {}

void JitWatch::stop() {
  io_pool_.stop();
  reader_->stop();
}

std::shared_ptr<Runtime> JitWatch::make_runtime(std::uint32_t pid, Nanos time) {
  // Closing a file can block, so that is left to the pool.
  const auto destroy = [weak = weak_from_this()](Watched* runtime) {
    std::shared_ptr<Watched> owned(runtime);
    const std::shared_ptr<JitWatch> self = weak.lock();
    if (self && runtime->descriptors() > 0) self->io_pool_.post(runtime->pid, [last = std::move(owned)] {});
  };
  return Shared(new Watched(pid, time, symbolizer_, reader_->memory, limits_.with_rules), destroy);
}

std::shared_ptr<Runtime> JitWatch::follow(std::uint32_t pid, Nanos time) {
  // A review takes time in proportion to the count of runtimes.
  if (++unreviewed_ > std::min(kReviewAfter + runtimes_.size() / 32, limits_.descriptors / 32)) review();
  const Shared runtime = std::static_pointer_cast<Watched>(make_runtime(pid, time));
  runtimes_.push_back(runtime);
  keep_looking(runtime, 0);
  return runtime;
}

void JitWatch::note_samples(const std::shared_ptr<Runtime>& runtime, Nanos time, std::size_t count) {
  auto& watched = static_cast<Watched&>(*runtime);
  const bool was_idle = watched.last_sample.exchange(time) < time - Runtime::kBusyFor;
  watched.looks_owed = static_cast<int>(
      watched.crowded ? std::min<std::size_t>(watched.looks_owed + count, kMostLooksOwed) : kMostLooksOwed);
  if (!watched.look_planned) {
    keep_looking(std::static_pointer_cast<Watched>(runtime), 0);
  } else if (was_idle) {
    look_now(runtime);
  }
}

void JitWatch::note_exit(Runtime& runtime) {
  static_cast<Watched&>(runtime).exited = os::monotonic_now();
}

bool JitWatch::is_evicted(const Runtime& runtime) {
  return static_cast<const Watched&>(runtime).evicted;
}

void JitWatch::look_now(const std::shared_ptr<Runtime>& runtime) {
  auto& watched = static_cast<Watched&>(*runtime);
  if (watched.looked() == process::kNever || watched.look_asked.exchange(true)) return;
  const bool posted = io_pool_.post(watched.pid, [reader = reader_, weak = std::weak_ptr(runtime)] {
    const std::shared_ptr<Runtime> held = weak.lock();
    if (!held) return;
    static_cast<Watched&>(*held).look_asked = false;
    held->look();
    reader->request(held);
  });
  if (!posted) watched.look_asked = false;
}

void JitWatch::keep_looking(const Shared& runtime, Nanos delay) {
  if (runtime->looked() == process::kNever || runtime->look_planned.exchange(true)) return;
  const auto look = [self = shared_from_this(), weak = std::weak_ptr(runtime)] {
    if (const Shared held = weak.lock()) self->look_and_go_on(held);
  };
  if (!io_pool_.post(runtime->pid, look, delay)) runtime->look_planned = false;
}

void JitWatch::look_and_go_on(const Shared& runtime) {
  runtime->look_planned = false;
  runtime->look();
  reader_->request(runtime);
  const Nanos now = os::monotonic_now();
  const Nanos age = now - runtime->since;
  // Looks fall on a common grid, so that many runtimes cost one wake-up.
  const Nanos next = kBusyLook - now % kBusyLook;
  if (runtime->looks_owed > 0) {
    --runtime->looks_owed;
    keep_looking(runtime, next);
  } else if (age < Runtime::kBusyFor) {
    keep_looking(runtime, runtime->crowded ? next + age / kBusyLook * kBusyLook : next);
  }
}

void JitWatch::wait(Nanos deadline) {
  io_pool_.wait(deadline - os::monotonic_now());
}

void JitWatch::supervise() {
  io_pool_.supervise();
  reader_->supervise();
  if (!runtimes_.empty() && os::monotonic_now() >= next_review_) review();
}

void JitWatch::review() {
  const Nanos now = os::monotonic_now();
  next_review_ = now + kIdleLook;
  unreviewed_ = 0;
  std::vector<Shared> runtimes;
  std::erase_if(runtimes_, [&](const std::weak_ptr<Watched>& weak) {
    Shared runtime = weak.lock();
    if (!runtime || runtime->is_closed()) return true;
    runtimes.push_back(std::move(runtime));
    return false;
  });
  evict(runtimes);
  spread_looks(runtimes, now);
}

/// Of a user who has more than a share, those go first that have ended and need no reading, and then those
/// that were sampled longest ago. It leaves room for the runtimes that come before the next review.
void JitWatch::evict(std::vector<Shared>& runtimes) {
  const auto weight = [](const Watched& runtime) {
    return runtime.evicted ? 0 : std::max<std::size_t>(runtime.descriptors(), 1);
  };
  auto [users, shares] = users_shares(runtimes, limits_.descriptors - limits_.descriptors / 8, weight);
  std::multimap<Nanos, std::size_t> by_rank;
  for (std::size_t i = 0; i < runtimes.size(); ++i) {
    const Watched& runtime = *runtimes[i];
    if (shares[users[i]].claimed <= shares[users[i]].granted || runtime.evicted) continue;
    const bool done = runtime.ended != process::kNever && !runtime.needs_files();
    by_rank.emplace(done ? 0 : std::max(runtime.since, runtime.last_sample.load()), i);
  }
  for (const auto& [rank, i] : by_rank) {
    auto& [claimed, granted] = shares[users[i]];
    if (claimed <= granted) continue;
    const Shared& runtime = runtimes[i];
    claimed -= std::min(claimed, weight(*runtime));
    runtime->evicted = io_pool_.post(runtime->pid, [runtime] { runtime->close(); });
    has_evicted_ = true;
  }
  std::erase_if(runtimes, [](const Shared& runtime) {
    return runtime->evicted || runtime->looked() == process::kNever;
  });
}

void JitWatch::spread_looks(const std::vector<Shared>& runtimes, Nanos now) {
  const auto is_busy = [now](const Watched& runtime) {
    return std::max(runtime.since, runtime.last_sample.load()) > now - Runtime::kBusyFor ? 1 : 0;
  };
  auto [users, all] = users_shares(runtimes, limits_.closely_watched, [](const Watched&) { return 1; });
  auto busy = users_shares(runtimes, limits_.closely_watched, is_busy).second;
  for (std::size_t i = 0; i < runtimes.size(); ++i) {
    const Shared& runtime = runtimes[i];
    runtime->crowded = busy[users[i]].claimed > busy[users[i]].granted;
    const auto& [claimed, granted] = all[users[i]];
    const bool ending = runtime->ended != process::kNever || runtime->exited > now - Runtime::kBusyFor;
    const Nanos every =
        kIdleLook * static_cast<Nanos>(ending ? 1 : claimed / std::max<std::size_t>(granted, 1));
    if (now - runtime->looked() > every - kIdleLook / 2) keep_looking(runtime, 0);
  }
}

}  // namespace pmc::collect
