// SPDX-License-Identifier: GPL-2.0-or-later
// Copies the stacks of sleeping threads, and walks their Python frames. A process can make a read of its
// memory block, so each user gets only a share of the readers, and of the room for copies.
#pragma once

#include <pmcsample/runtimes.h>
#include <pmcsample/waits.h>

#include <memory>
#include <mutex>
#include <unordered_map>

#include "collect/source/source.h"

namespace pmc::waits {

/// Any thread may call.
class StackCopier : NonCopyable {
 public:
  explicit StackCopier(const source::StackSettings& settings) : settings_(settings) {}

  /// `begun` has the thread's registers and kernel frames. Returns it with the rest, or null if the user has
  /// had its share. It may block for as long as the process likes.
  std::shared_ptr<const SampledStack> complete(const SampledStack& begun, const pmcs_thread& thread,
                                               std::uint32_t user);

  /// As RuntimeWalker::set().
  void set_runtime(std::uint64_t start_stack, const pmcs_runtime& runtime);
  [[nodiscard]] std::optional<pmcs_cpython_layout> layout_of(std::uint64_t start_stack) const;

 private:
  class Shares;
  static std::shared_ptr<Shares> make_shares();

  const source::StackSettings settings_;
  const std::shared_ptr<Shares> shares_ = make_shares();  ///< Copies may outlive this.
  mutable std::mutex mutex_;
  std::unordered_map<std::uint64_t, pmcs_cpython_layout> layouts_;
};

}  // namespace pmc::waits
