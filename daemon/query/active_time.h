// SPDX-License-Identifier: GPL-2.0-or-later
// For how long an event was counting, on one host or several.
#pragma once

#include <cstdint>
#include <vector>

#include "base/model/basics.h"

namespace pmc::query {

struct SelectedRun;

/// Time that several hosts share counts once, so that their rates add up. Within one timeline of one
/// store all time counts, even if a step of the clock makes two windows overlap.
class ActiveTime {
 public:
  void add(const SelectedRun& run, WallTime from, WallTime to, Nanos active);
  [[nodiscard]] double seconds() const;

 private:
  struct Stretch {
    WallTime from = 0;
    WallTime to = 0;
    std::uint64_t timeline = 0;  ///< With its store.
  };

  static double covered(const std::vector<Stretch>& sorted);

  std::vector<Stretch> stretches_;
  Nanos active_ = 0;
};

}  // namespace pmc::query
