// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>

namespace pmc::source {

/// Splits a pass over all rings into parts, so that the full rings of a large host are never in memory at
/// once.
class RingTurns {
 public:
  /// Goes on with the pass, or begins one. `drain` is given a ring's index, and returns the bytes that it
  /// held.
  void take(std::size_t rings, const auto& drain) {
    constexpr std::size_t kMostBytes = 2U << 20U;
    for (std::size_t bytes = 0; next_ < rings && bytes < kMostBytes;) bytes += drain(next_++);
    if (next_ >= rings) next_ = 0;
  }
  [[nodiscard]] bool is_midway() const { return next_ != 0; }

 private:
  std::size_t next_ = 0;
};

}  // namespace pmc::source
