// SPDX-License-Identifier: GPL-2.0-or-later
// When each part of a file was written. A perf map gives no times, so these stand in for them, however much
// later the map is read.
#pragma once

#include <cstdint>
#include <vector>

#include "base/model/basics.h"

namespace pmc::symbols {

/// When code took its place: exactly, or between two looks at a file that gives no times.
struct Arrival {
  Nanos earliest = 0;
  Nanos latest = 0;
};

class JitGrowth {
 public:
  /// The file grew to `size`.
  void add(std::uint64_t size, Arrival arrival);
  /// Joins steps until at most `most` are left, which makes old times less exact but never wrong.
  void keep_at_most(std::size_t most);

  /// When the file came to be as large as `size`, which it must be.
  [[nodiscard]] Arrival arrival_of(std::uint64_t size) const;
  [[nodiscard]] std::size_t steps() const { return steps_.size(); }
  [[nodiscard]] std::size_t memory() const { return steps_.capacity() * sizeof(Step); }

 private:
  struct Step {
    std::uint64_t size;
    Arrival arrival;
  };
  std::vector<Step> steps_;
};

}  // namespace pmc::symbols
