// SPDX-License-Identifier: GPL-2.0-or-later
// Has runtimes' files parsed a piece at a time, within the budgets for reading and for memory. Users take
// turns, and of a user's runtimes, the one that has cost least of late goes first.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>

#include "collect/jit/jit_limits.h"
#include "collect/jit/runtime.h"
#include "collect/naming/io_pool.h"

namespace pmc::collect {

/// Any thread may call. It keeps no runtime alive.
class JitReader : public std::enable_shared_from_this<JitReader> {
 public:
  explicit JitReader(const JitLimits& limits) : limits_(limits) {}

  /// Reads the runtime's files for as long as it wants that, and returns whether it does.
  bool request(const std::shared_ptr<Runtime>& runtime);
  /// From now on reading is not paced.
  void hurry();
  /// Returns whether all is read, by `deadline` at the latest.
  bool wait(Nanos deadline);
  /// Whether the last request found no worker.
  [[nodiscard]] bool is_failing() const { return failing_; }
  /// Call it a few times a second.
  void supervise() { io_pool_.supervise(); }
  void stop() { io_pool_.stop(); }

  /// For the constructor of each runtime.
  const std::shared_ptr<std::atomic<std::size_t>> memory = std::make_shared<std::atomic<std::size_t>>(0);

 private:
  struct Account {
    bool queued = false;  ///< Or being read.
    std::uint64_t cost = 0;
    Nanos halved = 0;
  };
  using Weak = std::weak_ptr<Runtime>;
  struct User {
    std::multimap<std::uint64_t, Weak> queue;  ///< By cost.
    std::size_t reading = 0;
  };
  using Users = std::map<std::uint32_t, User>;

  void enqueue(const std::shared_ptr<Runtime>& runtime);
  Users::iterator next_user();
  void post_turn();
  void take_turn();
  void settle(const std::shared_ptr<Runtime>& runtime, const Runtime::Reading& reading);
  void postpone(const std::shared_ptr<Runtime>& runtime);
  void make_room();

  const JitLimits limits_;
  IoPool io_pool_;
  std::atomic<bool> failing_ = false;

  std::mutex mutex_;
  std::condition_variable idle_;
  std::map<Weak, Account, std::owner_less<>> accounts_;
  std::size_t sweep_at_ = 0;
  Users users_;  ///< Only those with work.
  std::uint32_t last_user_ = 0;
  std::uint64_t last_users_cost_ = 0;  ///< Since another had a turn.
  std::size_t postponed_ = 0;
  std::uint64_t turns_ = 0;
  bool turn_posted_ = false;
  bool hurried_ = false;
  /// At the reading rate, all that has been read would have taken until this time.
  Nanos paid_until_ = 0;
};

}  // namespace pmc::collect
