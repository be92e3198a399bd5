// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <unordered_set>
#include <utility>

#include "base/model/record.h"
#include "collect/source/scope.h"

namespace pmc::source {

/// Some processes, and all that they start. It must see records in time order.
class Lineage {
 public:
  explicit Lineage(const Scope& scope) {
    if (scope.before_exec) {
      awaited_ = scope.pids.front();
    } else {
      members_.insert(scope.pids.begin(), scope.pids.end());
    }
  }

  /// A member stays one after its exit, while the kernel tidies up, until its ID is used again.
  void apply(const Fork& fork) {
    if (fork.pid == fork.tid) ended_.erase(fork.pid);
    if (includes(fork.parent_pid)) {
      members_.insert(fork.pid);
    } else {
      members_.erase(fork.pid);
    }
  }

  /// A command joins at its exec.
  void apply(const Rename& rename) {
    if (rename.exec && rename.pid == awaited_) add(rename.pid);
  }

  /// After records were lost, the ID of a member that has ended may have gone to a stranger unseen.
  void apply(const Exit& exit) {
    if (exit.tid == exit.pid && includes(exit.pid)) ended_.insert(exit.pid);
  }
  void forget_ended() {
    for (const std::uint32_t pid : std::exchange(ended_, {})) members_.erase(pid);
  }

  /// For a process whose records were lost.
  void add(std::uint32_t pid) {
    members_.insert(pid);
    if (pid == awaited_) awaited_.reset();
  }

  [[nodiscard]] bool includes(std::uint32_t pid) const { return members_.contains(pid); }

 private:
  std::unordered_set<std::uint32_t> members_;
  std::unordered_set<std::uint32_t> ended_;
  std::optional<std::uint32_t> awaited_;
};

}  // namespace pmc::source
