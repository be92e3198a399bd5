// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "model/record.h"

namespace pmc::source {

/// Some processes, and all that they start. It must see forks in time order.
class Lineage {
 public:
  explicit Lineage(const std::vector<std::uint32_t>& pids) : members_(pids.begin(), pids.end()) {}

  /// A member stays one after its exit, while the kernel tidies up, until its ID is used again.
  void apply(const Fork& fork) {
    if (includes(fork.parent_pid)) {
      members_.insert(fork.pid);
    } else {
      members_.erase(fork.pid);
    }
  }

  [[nodiscard]] bool includes(std::uint32_t pid) const { return members_.contains(pid); }

 private:
  std::unordered_set<std::uint32_t> members_;
};

}  // namespace pmc::source
