// SPDX-License-Identifier: GPL-2.0-or-later
// For how long an event was counting, over one store or several.
#pragma once

#include <cstddef>
#include <vector>

#include "model/basics.h"

namespace pmc::query {

/// Time that several hosts share counts once, so that their rates add up. Within one store all
/// time counts, even if a step of the clock makes two windows overlap.
class ActiveTime {
 public:
  void add(std::size_t store, WallTime from, WallTime to, Nanos active);
  [[nodiscard]] double seconds() const;

 private:
  struct Stretch {
    WallTime from = 0;
    WallTime to = 0;
    std::size_t store = 0;
  };

  static double covered(const std::vector<Stretch>& sorted);

  std::vector<Stretch> stretches_;
  Nanos active_ = 0;
};

}  // namespace pmc::query
