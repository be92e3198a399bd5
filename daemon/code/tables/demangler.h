// SPDX-License-Identifier: GPL-2.0-or-later
// Has a worker demangle names in batches, and remembers the results.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "code/demangle_request.h"

namespace pmc::code {

/// A source is a file or a runtime. Each has its own cache and queue, and its own allowances of time, so its
/// names cannot hold up another's. Any thread may call.
class Demangler : NonCopyable {
 public:
  /// The caches and the queues together. Beyond it, the source that has most gives up half.
  static constexpr std::size_t kMostMemory = 3U << 20U;
  /// When a source's names have taken so much more CPU time than names should, the rest stay mangled.
  static constexpr Nanos kMostWaste = kSecond;

  struct Source {
    std::uint64_t id = 0;
    std::uint32_t owner = 0;
  };
  /// Makes one call to a worker. It gives an empty reply if the worker died of it, and none if no worker can
  /// run.
  using Call = std::function<std::optional<DemangleReply>(const DemangleRequest&, std::uint32_t owner)>;

  explicit Demangler(Call call) : call_(std::move(call)) {}
  ~Demangler();

  /// Demangles in place, and returns the indices of the names that are not ready. Work on those goes on, so
  /// they may be asked for again. Unless `until_done`, it waits only within allowances that refill in 5 s:
  /// 0.5 s for a source, 1 s for an owner and 1.5 s for all.
  std::vector<std::size_t> demangle(Source source, std::span<std::string* const> names, bool until_done);
  void forget(std::uint64_t source);
  [[nodiscard]] std::size_t memory();

 private:
  struct Allowance {
    Nanos most = 0;
    Nanos used = 0;
    Nanos as_of = 0;

    Nanos left(Nanos now);
  };
  struct Cached {
    std::string name;  ///< Empty if it stays mangled.
    std::uint64_t last_use = 0;
  };
  struct SourceState {
    std::uint32_t owner = 0;
    std::unordered_map<std::uint64_t, Cached> cache;  ///< By the hash of the mangled name.
    std::map<std::uint64_t, std::string> queue;       ///< Likewise.
    std::size_t memory = 0;
    std::size_t batch_size = SIZE_MAX;  ///< It halves whenever a batch kills the worker.
    bool had_runaway = false;
    bool forgotten = false;
    Nanos waste = 0;
    int callers = 0;
    std::uint64_t last_turn = 0;
    Allowance waiting{500 * kMillisecond};
  };

  // All but serve() are called with the mutex held.
  bool resolve(SourceState& source, std::string& name);
  bool wait_briefly(SourceState& source, std::unique_lock<std::mutex>& lock);
  [[nodiscard]] std::size_t total_memory() const;
  void shrink();
  std::shared_ptr<SourceState> next_source();
  void accept(SourceState& source, const DemangleRequest& request, const DemangleReply& reply);
  static void drop_queue(SourceState& source, std::size_t keep);
  void serve();

  const Call call_;
  std::mutex mutex_;
  std::condition_variable work_;     ///< For the thread.
  std::condition_variable changed_;  ///< For callers.
  std::map<std::uint64_t, std::shared_ptr<SourceState>> sources_;
  std::set<std::string> runaways_;  ///< Of any source, so that a copy of a file does not try them again.
  std::size_t runaway_bytes_ = 0;
  std::map<std::uint32_t, Allowance> owners_waiting_;
  Allowance all_waiting_{1500 * kMillisecond};
  std::uint64_t clock_ = 0;     ///< Counts uses and turns.
  std::uint64_t failures_ = 0;  ///< Calls for which no worker could run.
  bool stopping_ = false;
  std::thread thread_;  ///< It starts with the first mangled name.
};

}  // namespace pmc::code
