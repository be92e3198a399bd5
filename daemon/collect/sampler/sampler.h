// SPDX-License-Identifier: GPL-2.0-or-later
// One unbroken stretch of sampling, from a source to named windows.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <thread>

#include "collect/sampler/choice.h"
#include "collect/sampler/drainer.h"
#include "collect/sampler/window_builder.h"
#include "collect/waits/throttling.h"

namespace pmc::collect {

/// Gets each window, named, on the writing thread. If it throws, the sampler has failed.
using Sink = std::function<void(Tally&)>;

/// How long the end of sampling may wait for files.
struct Patience {
  /// However little there is, ordinary programs get this long.
  static constexpr Nanos kLeast = kSecond;

  Nanos most = 0;
  int until_readable = -1;  ///< A descriptor, such as that of signals. It is not read.
};

/// Three threads share the work. The first drains and never waits. The second counts, and waits
/// only for the third, which names windows and hands them to the sink. When that one falls behind,
/// samples are dropped and counted where the first meets the second.
class Sampler : NonCopyable {
 public:
  /// Starts sampling. Throws Error.
  Sampler(Choice choice, const Options& options, Sink sink);
  ~Sampler();

  /// Frees the counters, and returns when the sink has had every sample. Rethrows a failure.
  void stop(const Patience& patience = {kHour});
  /// After stop(), and within the rest of its patience, waits for the names that the windows lack. The sink
  /// gets them on this thread, in windows of no length. `waiting` is called if that takes more than a second.
  void finish_naming(const std::function<void()>& waiting = {});
  /// Looks for the names of code that an earlier sampler stored without them.
  void resume_naming(const std::vector<PendingModule>& modules) { attribution_.resume(modules); }
  [[nodiscard]] NamingBacklog naming_backlog() const { return attribution_.backlog(); }

  void mark(markers::Delivery delivery) { drainer_.mark(std::move(delivery)); }
  /// Ends the open window now.
  void cut() { drainer_.cut_soon(); }

  [[nodiscard]] Totals totals() const { return builder_->totals(); }
  [[nodiscard]] std::optional<Overhead> overhead() const {
    return cap_ ? std::optional(cap_->overhead()) : std::nullopt;
  }
  /// Becomes readable if it has failed, and should be stopped.
  [[nodiscard]] int failure_fd() const { return failed_.fd(); }

 private:
  void join(const Patience& patience);
  [[nodiscard]] bool is_hurried() const;
  void guarded(const char* thread_name, const std::function<void()>& work);
  void count();
  void write();
  void hand_over(std::optional<Tally> tally);

  Choice choice_;
  Sink sink_;
  const Grace grace_;
  const std::shared_ptr<overhead::Cap> cap_;  ///< Null unless the overhead is metered.
  Attribution attribution_;
  std::optional<waits::Throttling> throttling_;  ///< If waits are sampled.
  StackWalker walker_;
  Backlog backlog_;
  Drainer drainer_;
  std::optional<WindowBuilder> builder_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::optional<Tally>> windows_;  ///< They wait for the writer; an empty one ends it.
  std::size_t waiting_bytes_ = 0;
  std::exception_ptr failure_;
  os::EventFd failed_;
  Patience patience_;  ///< It is written once, before `stopped_at_`.
  std::atomic<Nanos> stopped_at_ = 0;
  Window end_;  ///< An empty window at the end of the last that was written.

  std::thread draining_;
  std::thread counting_;
  std::thread writing_;
};

}  // namespace pmc::collect
