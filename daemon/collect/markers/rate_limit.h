// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "base/model/basics.h"

namespace pmc::markers {

/// How many markers a user may send at once, and then in each second.
struct Allowance {
  std::int64_t burst;
  std::int64_t per_second;
};

inline constexpr Allowance kTrustedAllowance{100'000, 100};
inline constexpr Allowance kOthersAllowance{1000, 10};
/// A recording ends, so its own command may go on much faster.
inline constexpr Allowance kCommandAllowance{100'000, 10'000};
/// A window costs far more than a marker, so fewer of them may cut one.
inline constexpr Allowance kCutAllowance{1000, 100};

/// Untrusted users beyond this many at a time are refused: one person may own thousands of IDs.
inline constexpr std::size_t kMostSenders = 64;

/// A token bucket for each user.
class RateLimit {
 public:
  explicit RateLimit(Allowance trusted = kTrustedAllowance) : trusted_(trusted) {}

  bool admit(std::uint32_t uid, bool trusted, Nanos now);

 private:
  Allowance trusted_;
  std::unordered_map<std::uint32_t, Nanos> full_at_;  ///< When each user's bucket is full again.
};

/// Which trusted markers cut a window.
class CutLimit {
 public:
  /// A name that is new has an allowance of its own, so that "done" cuts even after a flood of "item".
  bool admit(const std::string& name, Nanos now);

 private:
  Nanos full_at_ = 0;
  Nanos new_names_full_at_ = 0;
  std::unordered_set<std::string> names_;  ///< Those seen since the allowance ran out.
};

}  // namespace pmc::markers
