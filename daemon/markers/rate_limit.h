// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <unordered_map>

#include "model/basics.h"

namespace pmc::markers {

/// How many markers a user may send at once, and then in each second.
struct Allowance {
  std::int64_t burst;
  std::int64_t per_second;
};

inline constexpr Allowance kTrustedAllowance{1000, 100};
inline constexpr Allowance kOthersAllowance{100, 10};
/// Untrusted users beyond this many at a time are refused: one person may own thousands of IDs.
inline constexpr std::size_t kMostSenders = 64;

/// A token bucket for each user.
class RateLimit {
 public:
  bool admit(std::uint32_t uid, bool trusted, Nanos now);

 private:
  std::unordered_map<std::uint32_t, Nanos> full_at_;  ///< When each user's bucket is full again.
};

}  // namespace pmc::markers
