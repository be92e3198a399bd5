// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "base/model/basics.h"

namespace pmc::collect {

/// Runs jobs that may take long, off the caller's thread. Users take turns. A user's newest job goes first,
/// and after each slow one the order is reversed, so that a run of slow jobs holds up neither older nor newer
/// ones. One job runs at a time until it proves slow. Then another user's may start beside it, up to three in
/// all. A user gets a second thread only for a job that is new, and never the third. A job may outlive this
/// object, so it must share the ownership of what it uses. Any thread may call.
class FairQueue : NonCopyable {
 public:
  using User = std::uint64_t;
  using Key = std::uint64_t;
  using Job = std::function<void()>;

  struct Timing {
    Nanos slow_after = 100 * kMillisecond;
    Nanos new_for = kSecond;
    Nanos blocked_after = kMinute;  ///< From then on a job no longer counts as one of the three.
  };

  /// Whether a user may start a job, whose jobs have run for so long in about the last 15 s. It must not
  /// wait.
  using Pace = std::function<bool(Nanos lately)>;

  explicit FairQueue(Pace pace = {});
  explicit FairQueue(const Timing& timing, Pace pace = {});
  ~FairQueue();

  /// A job that is not `urgent` goes after all others of its user. Returns since when the user has had jobs
  /// here without a break.
  Nanos post(User user, Key key, Job job, bool urgent = true);
  /// Says that `needer` needs a job of `owner` now. It becomes urgent, and the needer's if that user has
  /// fewer jobs waiting. Returns whether it has changed hands.
  bool hasten(Key key, User owner, User needer);
  /// Drops one of the user's jobs that is not urgent, or else the oldest, and returns its key.
  std::optional<Key> drop_last(User user);
  /// Starts a job beside those that have proved slow, or one that the pace held back. Call it a few times a
  /// second.
  void supervise();
  /// Drops the jobs that wait, and all later ones.
  void stop();

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace pmc::collect
