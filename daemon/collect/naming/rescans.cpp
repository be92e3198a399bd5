// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/naming/rescans.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "base/os/clock.h"

namespace pmc::collect {
namespace {

/// One process is read for at most a twentieth of the time, and a user's large ones for a tenth.
constexpr Nanos kProcessRestFactor = 20;
constexpr Nanos kUserRestFactor = 10;
/// A user who has rested may go on for a tenth of this without a pause.
constexpr Nanos kUserRestSaved = 500 * kMillisecond;
/// Each user has one reading of more than a step at a time, and so many users may.
constexpr std::size_t kMostLongReadings = 8;
/// While this much waits to be taken, snapshots are kept small.
constexpr std::size_t kMostArrivedBytes = 2U << 20U;
constexpr std::size_t kSmallSnapshotBytes = 16U << 10U;
constexpr std::size_t kMostKnownLarge = 4096;
/// Samples wait for the snapshots of small processes, which must come in time on a busy machine too.
constexpr int kRescanNiceness = -10;
constexpr Nanos kForgetTurnAfter = kSecond;
/// By then its job has failed, or waits for a lock that may never be released.
constexpr Nanos kGiveUpReadingAfter = kMinute;

template <typename Item>
bool add_once(std::vector<Item>& items, Item item) {
  const auto place = std::ranges::lower_bound(items, item);
  if (items.size() >= process::Wanted::kMostOfEach || (place != items.end() && *place == item)) return false;
  items.insert(place, item);
  return true;
}

}  // namespace

struct Rescans::Shared {
  struct Arrival {
    process::Snapshot snapshot;
    Nanos cost = 0;      ///< In CPU time.
    bool large = false;  ///< One step was not enough.
    std::size_t bytes = 0;
  };

  std::mutex mutex;
  std::multimap<Nanos, Arrival> by_end;
  std::size_t bytes = 0;
  std::set<std::uint32_t> busy_users;
  std::map<std::uint32_t, Nanos> rested;  ///< By user: when the rest that its readings have earned is over.
};

/// One snapshot, of which each step is a job.
class Rescans::Reading : public std::enable_shared_from_this<Reading>, NonCopyable {
 public:
  /// Without a pool, it takes one step only.
  Reading(std::shared_ptr<Shared> shared, std::weak_ptr<IoPool> io_pool, std::uint32_t pid,
          process::Wanted wanted)
      : shared_(std::move(shared)), io_pool_(std::move(io_pool)), pid_(pid), wanted_(std::move(wanted)) {}
  ~Reading() {
    const std::lock_guard lock(shared_->mutex);
    if (user_) shared_->busy_users.erase(*user_);
  }

  void step() {
    const Nanos before = os::read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (!reader_) reader_.emplace(pid_, std::move(wanted_), affordable_bytes());
    const bool more = reader_->step();
    const Nanos cost = os::read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
    cost_ += cost;
    large_ = large_ || more;
    if (more && go_on(cost)) return;

    Shared::Arrival arrival{reader_->finish(), cost_, large_};
    for (const Mapping& mapping : arrival.snapshot.mappings)
      arrival.bytes += sizeof mapping + mapping.path.size();
    const std::lock_guard lock(shared_->mutex);
    shared_->bytes += arrival.bytes;
    shared_->by_end.emplace(arrival.snapshot.ended, std::move(arrival));
  }

 private:
  std::size_t affordable_bytes() {
    const std::lock_guard lock(shared_->mutex);
    return shared_->bytes < kMostArrivedBytes ? process::SnapshotReader::kMostBytesKept : kSmallSnapshotBytes;
  }

  /// Posts the next step, if the process's user may have one.
  bool go_on(Nanos cost) {
    const std::shared_ptr<IoPool> io_pool = io_pool_.lock();
    if (!io_pool) return false;
    const std::uint32_t user = user_ ? *user_ : os::user_of(pid_).value_or(process::kUnknownUser);
    const Nanos now = os::monotonic_now();
    std::unique_lock lock(shared_->mutex);
    if (!user_ &&
        (shared_->busy_users.size() >= kMostLongReadings || !shared_->busy_users.insert(user).second))
      return false;
    user_ = user;
    std::erase_if(shared_->rested, [now](const auto& entry) { return entry.second < now - kUserRestSaved; });
    Nanos& rested = shared_->rested.try_emplace(user, now - kUserRestSaved).first->second;
    rested += kUserRestFactor * cost;
    const Nanos delay = std::max<Nanos>(rested - now, 0);
    lock.unlock();
    return io_pool->post(
        pid_, [self = shared_from_this()] { self->step(); }, delay);
  }

  const std::shared_ptr<Shared> shared_;
  const std::weak_ptr<IoPool> io_pool_;
  const std::uint32_t pid_;
  process::Wanted wanted_;
  std::optional<process::SnapshotReader> reader_;
  std::optional<std::uint32_t> user_;  ///< Set once it has become that user's long reading.
  Nanos cost_ = 0;
  bool large_ = false;
};

Rescans::Rescans() : shared_(std::make_shared<Shared>()), large_pool_(std::make_shared<IoPool>()) {}

Rescans::~Rescans() {
  large_pool_->stop();
}

std::vector<process::Snapshot> Rescans::read_now(std::span<const std::uint32_t> pids, Nanos limit) {
  for (const std::uint32_t pid : pids) {
    small_pool_.post(pid, [shared = shared_, pid] { Reading(shared, {}, pid, {}).step(); });
  }
  wait(limit);
  return take(process::kNever);
}

void Rescans::ask(const Need& need) {
  const auto [entry, added] = turns_.try_emplace(need.pid);
  Turn& turn = entry->second;
  if (added) turn.first_asked = os::monotonic_now();
  add_once(turn.wanted.tids, need.tid);
  turn.held = std::min(turn.held, need.held);
  // Code that has just been loaded stays unknown until the next snapshot, so that one comes soon.
  if (need.address != 0 && add_once(turn.wanted.addresses, need.address) &&
      turn.started - turn.first_asked >= kSecond) {
    turn.first_asked = turn.started;
  }
}

void Rescans::start(bool hurry) {
  small_pool_.supervise();
  large_pool_->supervise();
  const Nanos now = os::monotonic_now();
  for (auto entry = turns_.begin(); entry != turns_.end();) {
    const std::uint32_t pid = entry->first;
    Turn& turn = entry++->second;
    if (turn.reading && now - turn.started < kGiveUpReadingAfter) continue;
    if (turn.wanted.tids.empty()) {
      if (now > std::max(turn.affordable, turn.started + kForgetTurnAfter)) turns_.erase(pid);
      continue;
    }
    const Nanos interval =
        std::clamp((turn.started - turn.first_asked) / 5, kShortestInterval, kLongestInterval);
    if (now < turn.affordable || (!hurry && now < turn.started + interval)) continue;
    turn.started = now;
    turn.held_for_reading = std::exchange(turn.held, process::kNever);
    const auto reading = std::make_shared<Reading>(shared_, large_pool_, pid, std::exchange(turn.wanted, {}));
    const bool large = large_.contains(pid);
    turn.reading = (large ? *large_pool_ : small_pool_).post(pid, [reading, large] {
      if (!large) setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), kRescanNiceness);  // Where allowed.
      reading->step();
    });
  }
}

std::vector<process::Snapshot> Rescans::take(Nanos time) {
  std::vector<process::Snapshot> snapshots;
  const std::lock_guard lock(shared_->mutex);
  while (!shared_->by_end.empty() && shared_->by_end.begin()->first <= time) {
    Shared::Arrival arrival = std::move(shared_->by_end.extract(shared_->by_end.begin()).mapped());
    shared_->bytes -= arrival.bytes;
    if (large_.size() >= kMostKnownLarge) large_.erase(large_.begin());
    large_.erase(arrival.snapshot.pid);
    if (arrival.large) large_.insert(arrival.snapshot.pid);
    if (const auto turn = turns_.find(arrival.snapshot.pid); turn != turns_.end()) {
      turn->second.reading = false;
      turn->second.affordable = turn->second.started + kProcessRestFactor * arrival.cost;
    }
    snapshots.push_back(std::move(arrival.snapshot));
  }
  return snapshots;
}

Nanos Rescans::oldest_held(Nanos since) const {
  Nanos oldest = process::kNever;
  const Nanos now = os::monotonic_now();
  for (const auto& [pid, turn] : turns_) {
    // Nobody is kept waiting for a snapshot that cannot come in time.
    if (turn.reading ? turn.started < now - kLongestHold : turn.affordable > now + kLongestHold) continue;
    for (const Nanos held : {turn.held, turn.reading ? turn.held_for_reading : process::kNever})
      oldest = std::min(oldest, std::max(held, since));
  }
  return oldest;
}

void Rescans::wait(Nanos limit) {
  small_pool_.wait(limit);
}

}  // namespace pmc::collect
