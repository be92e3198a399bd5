// SPDX-License-Identifier: GPL-2.0-or-later
// The symbolizer processes of a program: how many run, whose turn it is, and when they end.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "code/worker/conversation.h"
#include "code/worker/fatal_inputs.h"
#include "code/worker/pool_status.h"

namespace pmc::code {

/// Any thread may call. Use it through a WorkerClient.
class WorkerPool : NonCopyable {
 public:
  struct Options {
    std::string program;  ///< If it is empty, find_symbolizer() is asked at each start.
    /// Longer than a window, so that a daemon does not start a worker for each.
    Nanos idle_time = 30 * kSecond;
    /// What the workers of several calls may hold together. One call alone has its own limit.
    std::size_t shared_memory = (kSanitized ? 4096 : 64) * kMebibyte;
  };

  struct Call {
    const std::atomic<bool>& cancelled;  ///< Its address also tells one client from another.
    std::string_view operation;
    const Message& request;
    const Limits& limits;
    const Input& input;
    const OpenFile& open;
    Nanos deadline;
    std::function<bool(const Message&)> take_reply;  ///< Returns whether the reply is well formed.
  };

  explicit WorkerPool(Options options);
  /// No call may be under way.
  ~WorkerPool();

  /// The pool that all of this program's clients share, for as long as there is one.
  static std::shared_ptr<WorkerPool> shared();

  /// Throws WorkerError.
  void run(const Call& call);
  /// Ends the calls of a client that has just set this flag.
  void interrupt(const std::atomic<bool>& cancelled);
  /// Ends the workers that keep the files of queries open, but none that another client has used since.
  void release(const std::atomic<bool>& client);
  PoolStatus status();
  /// What all workers have taken, ended ones too. It never waits, and gives its last answer if it would have
  /// to.
  Nanos cpu_time();

 private:
  struct Worker {
    std::shared_ptr<const WorkerProcess> process;
    uid_t owner = 0;  ///< Whose input it has read, if that is anybody's but root's.
    std::string compartment;
    bool for_queries = false;
    const void* last_client = nullptr;
    Nanos idle_since = 0;
    Nanos cpu_when_idle = 0;
    std::size_t memory_when_idle = 0;
  };

  struct Turn {
    const Call& call;
    bool running = false;
    Worker worker;
    bool fresh_worker = false;
    bool given_scratch = false;  ///< The worker could keep the file and write on, so it is not kept.
    bool crowded_out = false;    ///< Its worker was the largest when all together took too much memory.
    Nanos opening_until = 0;     ///< While its caller opens a file: when it has taken too long.
    bool overdue = false;        ///< It has, so the turn no longer counts.
  };
  using Lock = std::unique_lock<std::mutex>;

  void wait_for_turn(Lock& lock, Turn& turn);
  void admit(Queue queue);
  void take_worker(Lock& lock, Turn& turn);
  void start_worker(Lock& lock, Turn& turn);
  /// Returns whether the worker is fit for another call.
  bool converse(Turn& turn);
  [[nodiscard]] static WorkerError true_cause(const Turn& turn, const WorkerError& error);
  void note_failure(Turn& turn, const WorkerError& error);
  void finish(std::list<Turn>::iterator turn, bool keep_worker);
  void keep_idle(Worker worker, const Limits& limits);
  void retire(Worker worker);
  void supervise();
  Nanos tidy();
  bool share_memory();

  const Options options_;
  std::mutex mutex_;
  std::condition_variable turns_changed_;
  std::condition_variable supervisor_wanted_;
  std::list<Turn> turns_;  ///< Those that wait are served in this order.
  std::list<Worker> idle_;
  std::list<Worker> dying_;
  FatalInputs fatal_inputs_;
  PoolStatus status_;
  Nanos reaped_time_ = 0;
  std::atomic<Nanos> cpu_time_ = 0;
  Nanos next_start_ = 0;  ///< After a failure to start a worker.
  bool closing_ = false;
  std::thread supervisor_;  ///< Retires and reaps the workers.
};

}  // namespace pmc::code
