// SPDX-License-Identifier: GPL-2.0-or-later
// Shares a budget among processes, so that those who ask for most are refused first.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>

#include "base/os/process_tree.h"

namespace pmc::process {

using UserOf = std::function<std::optional<std::uint32_t>(std::uint32_t pid)>;

/// Processes that ended before their user was looked up count as those of this one.
inline constexpr std::uint32_t kUnknownUser = UINT32_MAX;

/// A process is served while its own use, its user's and everybody's add up to no more than the budget. So
/// one process gets at most a third, and one user at most half of what the other users have left.
class Quota {
 public:
  /// Beside its share, each process gets `allowance` whatever the others have taken.
  Quota(std::size_t budget, std::size_t allowance, UserOf user_of = os::user_of)
      : budget_(budget), allowance_(allowance), user_of_(std::move(user_of)) {}

  /// Whether the process may spend that. Once refused, it is refused until renew().
  bool spend(std::uint32_t pid, std::size_t cost);
  void renew();

 private:
  struct Account {
    std::size_t allowed = 0;  ///< Spent of its allowance.
    std::size_t spent = 0;
    std::optional<std::uint32_t> user;
    bool refused = false;
  };

  std::size_t budget_;
  std::size_t allowance_;
  UserOf user_of_;
  std::unordered_map<std::uint32_t, Account> processes_;
  std::unordered_map<std::uint32_t, std::size_t> users_;
  std::size_t spent_ = 0;
};

}  // namespace pmc::process
