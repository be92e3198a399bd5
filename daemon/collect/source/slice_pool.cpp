// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/source/slice_pool.h"

#include <pmcsample/stacks.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace pmc::source {
namespace {

using SliceBuffer = std::vector<std::byte>;

/// Spare buffers, by their capacity in steps.
class SlicePool {
 public:
  static SlicePool& instance() {
    static auto* const pool = new SlicePool;
    return *pool;
  }

  SliceBuffer take(std::size_t bytes) {
    const std::size_t steps = (bytes + kStep - 1) / kStep;
    SliceBuffer buffer;
    if (const std::lock_guard lock(mutex_); steps < spares_.size() && !spares_[steps].empty())
      buffer = pop(spares_[steps]);
    buffer.reserve(steps * kStep);
    return buffer;
  }

  void give(SliceBuffer buffer) {
    const std::size_t steps = buffer.capacity() / kStep;
    if (steps == 0 || steps >= spares_.size()) return;
    buffer.clear();
    const std::lock_guard lock(mutex_);
    bytes_ += buffer.capacity();
    spares_[steps].push_back(std::move(buffer));
    // Going round the sizes clears out those that programs have ceased to need.
    for (; bytes_ > kMostBytes; next_ = (next_ + 1) % spares_.size()) {
      if (!spares_[next_].empty()) pop(spares_[next_]);
    }
  }

 private:
  static constexpr std::size_t kStep = 1024;
  static constexpr std::size_t kMostBytes = 8U << 20U;

  SliceBuffer pop(std::vector<SliceBuffer>& spares) {
    SliceBuffer buffer = std::move(spares.back());
    spares.pop_back();
    bytes_ -= buffer.capacity();
    return buffer;
  }

  std::mutex mutex_;
  std::array<std::vector<SliceBuffer>, PMCS_MAX_SLICE_BYTES / kStep + 2> spares_;
  std::size_t bytes_ = 0;
  std::size_t next_ = 0;
};

struct PooledStack : SampledStack, NonCopyable {
  ~PooledStack() {
    try {
      SlicePool::instance().give(std::move(slice));
    } catch (const std::bad_alloc&) {
      slice = {};
    }
  }
};

}  // namespace

std::shared_ptr<SampledStack> make_stack() {
  return std::make_shared<PooledStack>();
}

void reserve_slice(SampledStack& stack, std::size_t bytes) {
  stack.slice = SlicePool::instance().take(bytes);
}

}  // namespace pmc::source
