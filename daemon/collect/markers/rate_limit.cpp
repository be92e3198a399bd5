// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/markers/rate_limit.h"

#include <algorithm>

namespace pmc::markers {

namespace {

constexpr std::size_t kMostRememberedNames = 4096;

bool take_token(Nanos& full_at, Allowance allowance, Nanos now) {
  const Nanos cost = kSecond / allowance.per_second;
  const Nanos after = std::max(full_at, now) + cost;
  if (after - now > allowance.burst * cost) return false;
  full_at = after;
  return true;
}

}  // namespace

bool RateLimit::admit(std::uint32_t uid, bool trusted, Nanos now) {
  if (!trusted && !full_at_.contains(uid)) {
    std::erase_if(full_at_, [now](const auto& sender) { return sender.second <= now; });
    if (full_at_.size() >= kMostSenders) return false;
  }
  return take_token(full_at_[uid], trusted ? trusted_ : kOthersAllowance, now);
}

bool CutLimit::admit(const std::string& name, Nanos now) {
  if (full_at_ <= now || names_.size() >= kMostRememberedNames) names_.clear();
  if (take_token(full_at_, kCutAllowance, now)) return true;
  return names_.insert(name).second && take_token(new_names_full_at_, kCutAllowance, now);
}

}  // namespace pmc::markers
