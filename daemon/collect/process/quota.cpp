// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/quota.h"

namespace pmc::process {

bool Quota::spend(std::uint32_t pid, std::size_t cost) {
  Account& account = processes_[pid];
  if (account.refused) return false;
  if (account.allowed + cost <= allowance_) {
    account.allowed += cost;
    return true;
  }
  if (!account.user) account.user = user_of_(pid).value_or(kUnknownUser);
  std::size_t& by_user = users_[*account.user];
  account.refused = account.spent + by_user + spent_ + 3 * cost > budget_;
  if (account.refused) return false;
  account.spent += cost;
  by_user += cost;
  spent_ += cost;
  return true;
}

void Quota::renew() {
  processes_.clear();
  users_.clear();
  spent_ = 0;
}

}  // namespace pmc::process
