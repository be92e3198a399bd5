// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/waits/stack_copier.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <bit>

#include "base/os/process_tree.h"
#include "code/runtimes/memory.h"
#include "code/unwind/machine.h"

// It needs the reader above.
#include <pmcsample/cpython_step.h>

namespace pmc::waits {
namespace {

/// A user may hold as much of this as is still free.
constexpr std::size_t kMostHeldBytes = 48U << 20U;
/// A second reader starts only when the first is blocked.
constexpr unsigned kMostReadersOfUser = 3;
constexpr std::size_t kBlindCopyBytes = 32U << 10U;
constexpr std::uint64_t kLargestLikelyStack = 8U << 20U;

/// Reads only pages that are in memory or in swap. Any other may have to come from a user's own filesystem.
class ResidentMemory final : public runtimes::Memory {
 public:
  explicit ResidentMemory(std::uint32_t tid)
      : tid_(static_cast<pid_t>(tid)),
        pagemap_(open(os::proc_path(tid, "pagemap").c_str(), O_RDONLY | O_CLOEXEC)) {}

  bool read(std::uint64_t address, void* to, std::size_t bytes) override {
    for (std::uint64_t page = address / page_bytes_; page <= (address + bytes - 1) / page_bytes_; ++page) {
      if (!is_resident(page)) return false;
    }
    const iovec ours{to, bytes};
    const iovec theirs{std::bit_cast<void*>(address), bytes};
    return std::cmp_equal(process_vm_readv(tid_, &ours, 1, &theirs, 1, 0), bytes);
  }

  /// Returns how much of `to` it has filled. With `may_skip`, pages that were never touched read as zeros.
  std::size_t copy(std::uint64_t address, std::span<std::byte> to, bool may_skip) {
    std::size_t filled = 0;
    for (std::size_t done = 0, part = 0; done < to.size(); done += part) {
      part = std::min(to.size() - done, page_bytes_ - (address + done) % page_bytes_);
      if (read(address + done, &to[done], part)) {
        filled = done + part;
      } else if (!may_skip) {
        break;
      }
    }
    return filled;
  }

 private:
  bool is_resident(std::uint64_t page) {
    constexpr std::uint64_t kPresentOrSwapped = 3ULL << 62U;
    const auto [known, is_new] = entries_.try_emplace(page);
    if (is_new &&
        pread(pagemap_.get(), &known->second, sizeof page, static_cast<off_t>(page * sizeof page)) <= 0)
      known->second = 0;
    return (known->second & kPresentOrSwapped) != 0;
  }

  pid_t tid_;
  os::Fd pagemap_;
  std::size_t page_bytes_ = static_cast<std::size_t>(getpagesize());
  std::unordered_map<std::uint64_t, std::uint64_t> entries_;
};

RuntimeStack walk_python(ResidentMemory& memory, const pmcs_thread& thread,
                         const pmcs_cpython_layout& layout) {
  pmcs_cpython_walk walk{};
  std::vector<pmcs_runtime_frame> frames;
  bool is_broken = !pmcs_cpython_begin(&memory, &layout, thread.thread_pointer, &walk);
  for (unsigned steps = 0; !is_broken && walk.frame != 0 && steps < PMCS_CPYTHON_MOST_STEPS &&
                           frames.size() < PMCS_MAX_RUNTIME_FRAMES;
       ++steps) {
    pmcs_runtime_frame frame{};
    const pmcs_cpython_result result = pmcs_cpython_step(&memory, &layout, &walk, &frame);
    if (result == PMCS_CPYTHON_FOUND) frames.push_back(frame);
    is_broken = result == PMCS_CPYTHON_BROKEN;
  }
  const ByteSpan bytes = std::as_bytes(std::span(frames));
  return {PMCS_RUNTIME_CPYTHON,
          !is_broken && pmcs_cpython_end(&walk) == PMCS_END_WHOLE,
          static_cast<std::uint16_t>(walk.calls),
          {bytes.begin(), bytes.end()}};
}

}  // namespace

class StackCopier::Shares {
 public:
  bool begin_reading(std::uint32_t user) {
    const std::lock_guard lock(mutex_);
    Share& share = users_[user];
    const bool has_room = share.readers < kMostReadersOfUser && share.bytes + all_bytes_ < kMostHeldBytes;
    share.readers += has_room ? 1 : 0;
    return has_room;
  }

  void end_reading(std::uint32_t user, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    users_[user].readers -= 1;
    users_[user].bytes += bytes;
    all_bytes_ += bytes;
  }

  void release(std::uint32_t user, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    all_bytes_ -= bytes;
    if ((users_[user].bytes -= bytes) == 0 && users_[user].readers == 0) users_.erase(user);
  }

 private:
  struct Share {
    unsigned readers = 0;
    std::size_t bytes = 0;
  };

  std::mutex mutex_;
  std::unordered_map<std::uint32_t, Share> users_;
  std::size_t all_bytes_ = 0;
};

std::shared_ptr<StackCopier::Shares> StackCopier::make_shares() {
  return std::make_shared<Shares>();
}

std::shared_ptr<const SampledStack> StackCopier::complete(const SampledStack& begun,
                                                          const pmcs_thread& thread, std::uint32_t user) {
  if (!shares_->begin_reading(user)) return nullptr;
  // The first thread's frames end below its arguments, and another's below its thread pointer.
  const std::uint64_t sp = thread.registers.value[PMCS_REGISTER_SP];
  const std::uint64_t distance = std::min(thread.start_stack - sp, thread.thread_pointer - sp);
  const bool knows_end = distance <= kLargestLikelyStack;
  auto stack = std::make_unique<SampledStack>(begun);
  std::vector<std::byte>& slice = stack->slice;
  const std::size_t head = slice.size();
  slice.resize(head + std::min<std::uint64_t>(knows_end ? distance + sizeof sp : kBlindCopyBytes,
                                              settings_.bytes.value_or(PMCS_MAX_SLICE_BYTES)));
  ResidentMemory memory(thread.tid);
  slice.resize(head + memory.copy(sp, std::span(slice).subspan(head), knows_end));
  slice.shrink_to_fit();
  const std::optional<pmcs_cpython_layout> layout = layout_of(thread.start_stack);
  if (layout && thread.thread_pointer != 0) stack->runtime = walk_python(memory, thread, *layout);

  const std::size_t bytes = slice.size() + stack->runtime.frames.size();
  shares_->end_reading(user, bytes);
  return {stack.release(), [shares = shares_, user, bytes](const SampledStack* old) {
            shares->release(user, bytes);
            std::default_delete<const SampledStack>()(old);
          }};
}

void StackCopier::set_runtime(std::uint64_t start_stack, const pmcs_runtime& runtime) {
  const std::lock_guard lock(mutex_);
  if (runtime.kind == PMCS_RUNTIME_CPYTHON) {
    layouts_[start_stack] = runtime.cpython;
  } else {
    layouts_.erase(start_stack);
  }
}

std::optional<pmcs_cpython_layout> StackCopier::layout_of(std::uint64_t start_stack) const {
  const std::lock_guard lock(mutex_);
  const auto found = layouts_.find(start_stack);
  return found != layouts_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace pmc::waits
