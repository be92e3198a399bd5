// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <vector>

#include "base/model/record.h"
#include "collect/source/scope.h"

namespace pmc::source {

/// Some processes, and all that they start. It must see records in time order. It takes two bits for each
/// process ID, so a flood of forks cannot make it pass 1 MiB.
class Lineage {
 public:
  explicit Lineage(const Scope& scope) {
    if (scope.before_exec) {
      awaited_ = scope.pids.front();
    } else {
      for (const std::uint32_t pid : scope.pids) add(pid);
    }
  }

  /// A member stays one after its exit, while the kernel tidies up, until its ID is used again.
  void apply(const Fork& fork) {
    if (fork.pid == fork.tid) set(ended_, fork.pid, false);
    set(members_, fork.pid, includes(fork.parent_pid));
  }

  /// A command joins at its exec.
  void apply(const Rename& rename) {
    if (rename.exec && rename.pid == awaited_) add(rename.pid);
  }

  /// After records were lost, the ID of a member that has ended may have gone to a stranger unseen.
  void apply(const Exit& exit) {
    if (exit.tid == exit.pid && includes(exit.pid)) set(ended_, exit.pid, true);
  }
  void forget_ended() {
    for (std::size_t word = 0; word < ended_.size(); ++word) members_[word] &= ~ended_[word];
    ended_.clear();
  }

  /// For a process whose records were lost.
  void add(std::uint32_t pid) {
    set(members_, pid, true);
    if (pid == awaited_) awaited_.reset();
  }

  [[nodiscard]] bool includes(std::uint32_t pid) const {
    return pid / 64 < members_.size() && (members_[pid / 64] >> pid % 64 & 1U) != 0;
  }
  /// Whether it is a member, or the command that will be one.
  [[nodiscard]] bool may_include(std::uint32_t pid) const { return includes(pid) || pid == awaited_; }
  [[nodiscard]] bool awaits_exec() const { return awaited_.has_value(); }

 private:
  using Bits = std::vector<std::uint64_t>;
  static void set(Bits& bits, std::uint32_t pid, bool value) {
    const std::uint64_t bit = std::uint64_t{1} << pid % 64;
    if (value && pid / 64 >= bits.size()) bits.resize(pid / 64 + 1);
    if (pid / 64 < bits.size()) bits[pid / 64] = value ? bits[pid / 64] | bit : bits[pid / 64] & ~bit;
  }

  Bits members_;
  Bits ended_;
  std::optional<std::uint32_t> awaited_;
};

}  // namespace pmc::source
