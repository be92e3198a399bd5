// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/worker/pool.h"

#include <algorithm>
#include <set>
#include <system_error>

#include "base/os/clock.h"
#include "base/os/quiet_thread.h"
#include "code/worker/launcher.h"

namespace pmc::code {
namespace {

/// How many calls of a queue run at once. One user has one of them, and root all but one.
std::size_t capacity_of(Queue queue) {
  return queue == Queue::query ? 1 : queue == Queue::load ? 3 : 2;
}

constexpr std::size_t kMostIdle = 3;
/// The JVMs of several users are asked about in every round.
constexpr std::size_t kMostIdleForRuntimes = 8;
/// A query goes to and fro between the files of several users, and each has a worker.
constexpr std::size_t kMostIdleForQueries = 64;
/// An idle worker that uses more CPU time or gains more memory than this has been taken over.
constexpr Nanos kMostIdleCpu = 500 * kMillisecond;
constexpr std::size_t kMostIdleGrowth = (kSanitized ? 512 : 4) * kMebibyte;
constexpr Nanos kMemoryCheckInterval = 20 * kMillisecond;
/// A worker that still holds this much after a call is not kept, unless it is for queries.
constexpr std::size_t kMostIdleMemory = (kSanitized ? 512 : 2) * kMebibyte;
/// A user whose filesystem keeps this many killed workers from ending gets no more.
constexpr std::ptrdiff_t kMostStuck = 4;
constexpr Nanos kStuckAfter = 5 * kSecond;
constexpr Nanos kStartRetry = kSecond;
/// Opening the files for a query may take a download of a minute.
constexpr Nanos kDownloadTime = 70 * kSecond;
constexpr Limits kStartLimits{.cpu = 2 * kSecond, .blocked = 20 * kSecond};
constexpr std::size_t kFatalInputsShown = 5;

WorkerError call_cancelled() {
  return {WorkerError::Cause::cancelled, "it had not been read when sampling stopped; record for longer"};
}

WorkerError filesystem_hangs() {
  return {WorkerError::Cause::blocked, "a filesystem does not answer the symbolizer; check the mounts"};
}

std::string no_thread(const std::exception& error) {
  return std::string("no thread can start the symbolizer (") + error.what() +
         "); check the limits in ulimit -a";
}

}  // namespace

std::shared_ptr<WorkerPool> WorkerPool::shared() {
  struct Current {
    std::mutex mutex;
    std::weak_ptr<WorkerPool> pool;
  };
  static auto* const current = new Current;  // Other threads may still come here while the program exits.
  const std::lock_guard lock(current->mutex);
  std::shared_ptr<WorkerPool> pool = current->pool.lock();
  if (!pool) current->pool = pool = std::make_shared<WorkerPool>(Options());
  return pool;
}

WorkerPool::WorkerPool(Options options) : options_(std::move(options)) {
  try {
    Launcher::instance();
  } catch (const std::system_error& error) {
    status_.problem = no_thread(error);  // The first call tries again.
  }
}

WorkerPool::~WorkerPool() {
  Lock lock(mutex_);
  closing_ = true;
  for (Worker& worker : idle_) retire(std::move(worker));
  idle_.clear();
  supervisor_wanted_.notify_one();
  lock.unlock();
  if (supervisor_.joinable()) supervisor_.join();
  // Reaping leaves no zombie to a container's first process. A worker that cannot end is not waited for.
  const Nanos deadline = os::monotonic_now() + 100 * kMillisecond;
  for (const Worker& worker : dying_) {
    if (worker.process->end(std::max<Nanos>(deadline - os::monotonic_now(), 0))) (void)worker.process->reap();
  }
}

void WorkerPool::run(const Call& call) {
  Lock lock(mutex_);
  const auto turn = turns_.insert(turns_.end(), Turn{call});
  try {
    wait_for_turn(lock, *turn);
    take_worker(lock, *turn);
    lock.unlock();
    const bool keep = converse(*turn);
    lock.lock();
    finish(turn, keep);
  } catch (const WorkerError& error) {
    if (!lock) lock.lock();
    const WorkerError told = true_cause(*turn, error);
    note_failure(*turn, told);
    finish(turn, told.cause == WorkerError::Cause::refused && !turn->given_scratch);
    throw WorkerError(told);
  } catch (...) {
    if (!lock) lock.lock();
    finish(turn, false);
    throw;
  }
}

void WorkerPool::wait_for_turn(Lock& lock, Turn& turn) {
  const Call& call = turn.call;
  admit(call.limits.queue);
  // The input is looked up each time, since a call that was ahead of this one may have died of it.
  for (;;) {
    const Nanos now = os::monotonic_now();
    if (call.cancelled) throw call_cancelled();
    if (auto error = fatal_inputs_.find(call.operation, call.input, now)) throw WorkerError(*error);
    if (now >= call.deadline) throw past_deadline();
    if (turn.running) return;
    turns_changed_.wait_for(lock, std::chrono::nanoseconds(std::min(call.deadline - now, kHour)));
  }
}

void WorkerPool::admit(Queue queue) {
  const auto counts = [queue](const Turn& turn) {
    return turn.running && !turn.overdue && turn.call.limits.queue == queue;
  };
  const std::size_t capacity = capacity_of(queue);
  std::size_t running = std::ranges::count_if(turns_, counts);
  for (Turn& turn : turns_) {
    if (running >= capacity) break;
    if (turn.running || turn.call.limits.queue != queue) continue;
    const uid_t owner = turn.call.input.owner;
    const std::size_t own = std::ranges::count_if(
        turns_, [&](const Turn& other) { return counts(other) && other.call.input.owner == owner; });
    if (own > 0 && (owner != 0 || own + 1 >= capacity)) continue;
    turn.running = true;
    if (turns_.size() > 1) supervisor_wanted_.notify_one();
    ++running;
  }
  turns_changed_.notify_all();
}

// A worker that has read one user's input may have been taken over, so root gives it nobody else's. One
// that has read root's may still hold some of that.
void WorkerPool::take_worker(Lock& lock, Turn& turn) {
  const bool for_queries = turn.call.limits.queue == Queue::query;
  const uid_t owner = geteuid() == 0 ? turn.call.input.owner : 0;
  const Nanos now = os::monotonic_now();
  const auto stuck = [&](const Worker& worker) {
    return worker.owner == owner && worker.for_queries == for_queries &&
           now - worker.idle_since > kStuckAfter;
  };
  // Root's own files, such as the C library, must be named whatever became of some others.
  if (std::ranges::count_if(dying_, stuck) >= (owner == 0 ? 4 : 1) * kMostStuck) throw filesystem_hangs();
  const auto idle = std::ranges::find_if(idle_, [&](const Worker& worker) {
    return worker.owner == owner && worker.compartment == turn.call.input.compartment &&
           worker.for_queries == for_queries && !worker.process->end();
  });
  if (idle != idle_.end()) {
    turn.worker = std::move(*idle);
    idle_.erase(idle);
  }
  turn.fresh_worker = !turn.worker.process;
  if (turn.fresh_worker) start_worker(lock, turn);
  turn.worker.owner = owner;
  turn.worker.compartment = turn.call.input.compartment;
  turn.worker.for_queries = for_queries;
  turn.worker.last_client = &turn.call.cancelled;
}

void WorkerPool::start_worker(Lock& lock, Turn& turn) {
  if (os::monotonic_now() < next_start_) throw WorkerError(WorkerError::Cause::unavailable, status_.problem);
  try {
    const std::string program = options_.program.empty() ? find_symbolizer() : options_.program;
    if (!supervisor_.joinable()) supervisor_ = os::quiet_thread("pmc-workers", [this] { supervise(); });
    supervisor_wanted_.notify_one();
    lock.unlock();
    const auto process =
        std::make_shared<const WorkerProcess>(program, turn.call.limits.queue == Queue::query);
    lock.lock();
    turn.worker.process = process;
    if (turn.call.cancelled) throw call_cancelled();
    lock.unlock();
    Hello hello = Conversation(*process, kStartLimits, turn.call.deadline).greet(program);
    lock.lock();
    ++status_.started;
    status_.problem.clear();
    status_.missing = std::move(hello.missing);
  } catch (const std::runtime_error& error) {
    if (!lock) lock.lock();
    if (turn.call.cancelled) throw call_cancelled();
    if (os::monotonic_now() >= turn.call.deadline) throw past_deadline();
    status_.problem = dynamic_cast<const Error*>(&error) != nullptr ? error.what() : no_thread(error);
    next_start_ = os::monotonic_now() + kStartRetry;
    throw WorkerError(WorkerError::Cause::unavailable, status_.problem);
  }
}

bool WorkerPool::converse(Turn& turn) {
  const Call& call = turn.call;
  Nanos time_to_open = call.limits.blocked + (turn.worker.for_queries ? kDownloadTime : 0);
  const auto open = [&](const FileRequest& wanted) {
    if (time_to_open <= 0) throw filesystem_hangs();
    Lock lock(mutex_);
    turn.opening_until = os::monotonic_now() + time_to_open;
    lock.unlock();
    FileAnswer answer = call.open ? call.open(wanted) : FileAnswer();
    lock.lock();
    time_to_open = std::exchange(turn.opening_until, 0) - os::monotonic_now();
    turn.given_scratch = turn.given_scratch || wanted.kind == FileRequest::Kind::scratch;
    return answer;
  };
  const auto [kind, reply] =
      Conversation(*turn.worker.process, call.limits, call.deadline).call(call.operation, call.request, open);
  if (!call.take_reply(reply)) throw malformed_answer();
  return kind != MessageKind::last_reply && !turn.given_scratch &&
         (turn.worker.for_queries || turn.worker.process->private_memory() <= kMostIdleMemory);
}

WorkerError WorkerPool::true_cause(const Turn& turn, const WorkerError& error) {
  using enum WorkerError::Cause;
  if (turn.call.cancelled) return call_cancelled();
  if (turn.overdue) return filesystem_hangs();
  if (turn.crowded_out)
    return {unavailable, "the symbolizer had no memory for it beside other files; ask again later"};
  // A worker for queries holds the files of earlier calls too, so this one may be innocent.
  if (turn.worker.for_queries && !turn.fresh_worker && (error.cause == memory || error.cause == crashed))
    return {unavailable, error.what()};
  return error;
}

void WorkerPool::note_failure(Turn& turn, const WorkerError& error) {
  using enum WorkerError::Cause;
  const bool had_input = turn.worker.last_client != nullptr;
  if (!had_input || error.cause == cancelled || error.cause == unavailable || error.cause == refused) return;
  ++status_.killed;
  fatal_inputs_.add({std::string(turn.call.operation), turn.call.input, error, os::monotonic_now()});
}

void WorkerPool::finish(std::list<Turn>::iterator turn, bool keep_worker) {
  const Queue queue = turn->call.limits.queue;
  const uid_t owner = turn->call.input.owner;
  Worker worker = std::move(turn->worker);
  if (worker.process && keep_worker && !turn->overdue && !turn->crowded_out && !turn->call.cancelled) {
    keep_idle(std::move(worker), turn->call.limits);
  } else if (worker.process) {
    retire(std::move(worker));
  }
  turns_.erase(turn);
  // Users take turns: the rest of this one's calls go behind everybody else's.
  const auto behind = [&](const Turn& other) {
    return other.call.limits.queue == queue && other.call.input.owner == owner;
  };
  turns_.sort([&](const Turn& left, const Turn& right) { return !behind(left) && behind(right); });
  admit(queue);
}

/// Older ones may have to go. Those for queries hold no more together than one call may.
void WorkerPool::keep_idle(Worker worker, const Limits& limits) {
  const bool for_queries = worker.for_queries;
  std::size_t count = 1;
  std::size_t memory = worker.memory_when_idle = worker.process->private_memory();
  idle_.remove_if([&](const Worker& older) {
    if (older.for_queries != for_queries) return false;
    ++count;
    memory += older.memory_when_idle;
    const bool fits = for_queries
                          ? count <= kMostIdleForQueries && (kSanitized || memory <= limits.memory)
                          : count <= (limits.queue == Queue::runtime ? kMostIdleForRuntimes : kMostIdle);
    if (!fits) retire(older);
    return !fits;
  });
  worker.cpu_when_idle = worker.process->cpu_time();
  worker.idle_since = os::monotonic_now();
  idle_.push_front(std::move(worker));
}

void WorkerPool::interrupt(const std::atomic<bool>& cancelled) {
  const Lock lock(mutex_);
  for (const Turn& turn : turns_) {
    if (&turn.call.cancelled == &cancelled && turn.worker.process) turn.worker.process->kill();
  }
  turns_changed_.notify_all();
}

void WorkerPool::release(const std::atomic<bool>& client) {
  const Lock lock(mutex_);
  idle_.remove_if([&](const Worker& worker) {
    const bool done = worker.for_queries && worker.last_client == &client;
    if (done) retire(worker);
    return done;
  });
}

PoolStatus WorkerPool::status() {
  const Lock lock(mutex_);
  PoolStatus status = status_;
  status.running = idle_.size() + std::ranges::count_if(turns_, [](const Turn& turn) {
                     return turn.worker.process != nullptr;
                   });
  const auto& entries = fatal_inputs_.entries();
  status.fatal_inputs = entries.size();
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (status.last_fatal_inputs.size() == kFatalInputsShown) break;
    status.last_fatal_inputs.push_back({entry->input.name, entry->error.what()});
  }
  return status;
}

Nanos WorkerPool::cpu_time() {
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock) return cpu_time_;
  std::set<const WorkerProcess*> processes;  // That of an overdue turn is also among the dying.
  for (const Turn& turn : turns_) processes.insert(turn.worker.process.get());
  for (const auto* workers : {&idle_, &dying_}) {
    for (const Worker& worker : *workers) processes.insert(worker.process.get());
  }
  Nanos time = reaped_time_;
  for (const WorkerProcess* process : processes) time += process != nullptr ? process->cpu_time() : 0;
  return cpu_time_ = std::max(time, cpu_time_.load());
}

void WorkerPool::retire(Worker worker) {
  worker.process->kill();
  worker.idle_since = os::monotonic_now();
  dying_.push_back(std::move(worker));
  supervisor_wanted_.notify_one();
}

void WorkerPool::supervise() {
  for (Lock lock(mutex_); !closing_;) supervisor_wanted_.wait_for(lock, std::chrono::nanoseconds(tidy()));
}

/// Kills the largest worker if several calls take too much memory together. Returns whether several run.
bool WorkerPool::share_memory() {
  const auto runs = [](const Turn& turn) { return turn.running && !turn.overdue && !turn.crowded_out; };
  if (std::ranges::count_if(turns_, runs) < 2) return false;
  std::size_t total = 0;
  std::size_t most = 0;
  Turn* largest = nullptr;
  for (Turn& turn : turns_) {
    const std::size_t memory = runs(turn) && turn.worker.process ? turn.worker.process->private_memory() : 0;
    total += memory;
    if (memory > most) largest = &turn;
    most = std::max(most, memory);
  }
  // A large call that is within its own limit is not given up for the sake of small ones.
  if (largest != nullptr && total > options_.shared_memory && total - most > options_.shared_memory / 4) {
    largest->crowded_out = true;
    largest->worker.process->kill();
  }
  return true;
}

/// Returns how long the supervisor may sleep.
Nanos WorkerPool::tidy() {
  const Nanos now = os::monotonic_now();
  idle_.remove_if([&](const Worker& worker) {
    const bool done = now - worker.idle_since >= options_.idle_time || worker.process->end() ||
                      worker.process->cpu_time() - worker.cpu_when_idle > kMostIdleCpu ||
                      worker.process->private_memory() > worker.memory_when_idle + kMostIdleGrowth;
    if (done) retire(worker);
    return done;
  });
  const Nanos longest_sleep = share_memory() ? kMemoryCheckInterval : kSecond;
  // A caller that hangs in a filesystem cannot watch its own worker, and must not keep its turn.
  for (Turn& turn : turns_) {
    if (turn.opening_until == 0 || now < turn.opening_until || turn.overdue) continue;
    turn.overdue = true;
    retire(turn.worker);
    admit(turn.call.limits.queue);
  }
  dying_.remove_if([this](const Worker& worker) {
    const Nanos taken = worker.process->cpu_time();
    const bool reaped = worker.process->reap();
    if (reaped) reaped_time_ += taken;
    return reaped;
  });
  if (!dying_.empty()) return std::clamp(now - dying_.back().idle_since, 5 * kMillisecond, longest_sleep);
  return idle_.empty() && turns_.empty() ? kHour : std::min(longest_sleep, options_.idle_time);
}

}  // namespace pmc::code
