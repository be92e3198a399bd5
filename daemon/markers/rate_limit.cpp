// SPDX-License-Identifier: GPL-2.0-or-later
#include "markers/rate_limit.h"

#include <algorithm>

namespace pmc::markers {

bool RateLimit::admit(std::uint32_t uid, bool trusted, Nanos now) {
  if (!trusted && !full_at_.contains(uid)) {
    std::erase_if(full_at_, [now](const auto& sender) { return sender.second <= now; });
    if (full_at_.size() >= kMostSenders) return false;
  }
  const Allowance allowance = trusted ? kTrustedAllowance : kOthersAllowance;
  const Nanos cost = kSecond / allowance.per_second;
  Nanos& full_at = full_at_[uid];
  const Nanos after = std::max(full_at, now) + cost;
  if (after - now > allowance.burst * cost) return false;
  full_at = after;
  return true;
}

}  // namespace pmc::markers
