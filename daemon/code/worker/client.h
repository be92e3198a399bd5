// SPDX-License-Identifier: GPL-2.0-or-later
// Typed calls to the symbolizer processes.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "code/worker/fatal_inputs.h"
#include "code/worker/pool_status.h"
#include "code/worker/protocol.h"
#include "code/worker/worker_error.h"

namespace pmc::code {

class WorkerPool;

struct CallOptions {
  Input input;
  /// Answers the worker's requests for files, as a FileAccess does. Without it, the worker gets none.
  std::function<FileAnswer(const FileRequest&)> open;
  std::optional<Limits> limits;  ///< In place of the request's own.
  Nanos deadline = INT64_MAX;  ///< On CLOCK_MONOTONIC: when the call is cancelled, whether it waits or runs.
};

/// Any number of threads may call at once. No worker starts before the first call.
class WorkerClient : NonCopyable {
 public:
  /// Uses the pool that the whole program shares.
  WorkerClient();
  explicit WorkerClient(std::shared_ptr<WorkerPool> pool) : pool_(std::move(pool)) {}
  ~WorkerClient();

  /// Waits for its turn and for the reply, which the request has accepted. Throws WorkerError, and does so
  /// at once for an input that has killed a worker in the same operation.
  template <WorkerRequest Request>
  typename Request::Reply call(const Request& request, const CallOptions& options = {}) {
    const Limits limits = options.limits.value_or(Request::kLimits);
    std::optional<typename Request::Reply> reply;
    run(Request::kName, encode(request), limits, options, [&](const Message& message) {
      reply = decode<typename Request::Reply>(message, limits.reply);
      return reply && request.accepts(*reply);
    });
    return std::move(*reply);
  }

  /// Makes this client's calls fail at once, now and for good.
  void cancel();
  /// Of the whole pool.
  [[nodiscard]] PoolStatus status() const;
  /// As WorkerPool::cpu_time().
  [[nodiscard]] Nanos cpu_time() const;
  [[nodiscard]] bool cancelled() const { return cancelled_; }

 private:
  void run(std::string_view operation, const Message& request, const Limits& limits,
           const CallOptions& options, std::function<bool(const Message&)> take_reply);

  const std::shared_ptr<WorkerPool> pool_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace pmc::code
