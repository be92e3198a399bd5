// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the threads that are still waiting when a window ends. A hook sees a wait only as that ends, so a
// hung thread would otherwise never count.
#pragma once

#include <deque>
#include <unordered_set>

#include "collect/naming/io_pool.h"
#include "collect/source/lineage.h"
#include "collect/waits/thread_reader.h"

namespace pmc::waits {

/// For the draining thread, which it never makes wait. Stacks are read on other threads, once for each wait.
class Sweeper : NonCopyable {
 public:
  struct Sweep {
    Nanos time = 0;
    Nanos least_age = 0;  ///< Younger waits are left for later.
    Nanos deadline = 0;   ///< Then it goes on without the stacks that have not been read.
    bool counts = true;   ///< If not, it only has stacks read.
  };
  /// Gets a wait up to the sweep's time. The stack may be null.
  using Counter = std::function<void(EndedWait, const SampledStack*, Wait)>;

  Sweeper(Hook& hook, std::shared_ptr<ThreadReader> reader, source::Scope scope);

  void follow(const source::Lineage& lineage) { lineage_ = &lineage; }
  /// The hook has been turned on. Threads that are asleep have no slot until they wake, and are looked for.
  void restart(Nanos started);
  /// A thread that has run since the start and has no slot has ended.
  void note_running(std::uint32_t tid);
  /// Records have been lost, so the table may show waits that are over.
  void doubt(Nanos time) { doubted_ = time; }
  void add(const Sweep& sweep) { sweeps_.push_back(sweep); }
  /// Goes on with the sweeps. `known` is what the hook's drain() has returned. With `is_last`, it ends them
  /// all.
  void advance(Nanos known, bool is_last, const Counter& count);

  [[nodiscard]] bool is_busy() const { return !sweeps_.empty(); }
  /// The time of the first sweep that has yet to count.
  [[nodiscard]] std::optional<Nanos> next_count() const;
  /// How many waits the latest sweep counted.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// What was read of a wait before it ended, or null.
  [[nodiscard]] const ThreadReading* reading_of(const EndedWait& ended) const;
  /// Whether the thread has a slot, or has been asleep from the start.
  [[nodiscard]] bool knows(std::uint32_t tid) const;

 private:
  struct Known {
    std::uint32_t pid = 0;
    bool is_old = false;  ///< It was there at the start, and has not run since.
    Nanos since = 0;      ///< Of the wait that this is about; 0 for none.
    Nanos checked = 0;    ///< When that was last asked about, or found with a stack of the hook's.
    bool is_awaited = false;
    std::shared_ptr<const ThreadReading> reading;
    std::shared_ptr<const ThreadReading> earlier;  ///< From before the hook's last rest.
  };
  struct Answer {
    std::uint32_t tid = 0;
    Nanos since = 0;
    bool is_final = false;
    ThreadReading reading;
  };
  /// Shared with the jobs.
  struct Mailbox {
    std::mutex mutex;
    std::vector<std::pair<std::uint32_t, std::uint32_t>> listed;  ///< Processes, with their threads.
    Nanos listed_for = 0;
    std::vector<Answer> answers;
  };

  void take_mail();
  [[nodiscard]] std::optional<pmcs_waiter> wait_of(std::uint32_t tid) const;
  [[nodiscard]] bool is_wanted(const pmcs_waiter& waiter, const Sweep& sweep) const;
  [[nodiscard]] bool needs_reading(const pmcs_waiter& waiter, const Known& known, Nanos now) const;
  void gather(const Sweep& sweep, bool may_read);
  void ask(std::map<std::uint32_t, std::vector<ThreadReader::Wanted>> by_process);
  [[nodiscard]] bool is_read(Nanos known) const;
  /// Returns the bytes of its stack.
  std::size_t count_one(std::uint32_t tid, const Sweep& sweep, Nanos known, const Counter& count);

  Hook& hook_;
  const std::shared_ptr<ThreadReader> reader_;
  const source::Scope scope_;
  const source::Lineage* lineage_ = nullptr;
  Nanos started_ = 0;
  Nanos doubted_ = 0;
  bool is_listed_ = true;
  std::unordered_set<std::uint32_t> has_run_;  ///< Until it is.
  std::deque<Sweep> sweeps_;
  std::optional<std::vector<std::uint32_t>>
      gathered_;  ///< The threads that the first sweep has yet to count.
  std::size_t size_ = 0;
  std::unordered_map<std::uint32_t, Known> known_;  ///< By thread.
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  collect::IoPool pool_;
  collect::IoPool own_pool_;  ///< For jobs that no process can hold up.
};

}  // namespace pmc::waits
