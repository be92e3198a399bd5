// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <vector>

#include "base/model/basics.h"

namespace pmc {

/// One sample, for those who want more than counts.
struct SampleRow {
  Nanos time = 0;
  std::uint64_t tsc = 0;
  std::uint64_t sequence = 0;
  std::uint64_t pc = 0;  ///< 0 in kernel mode: kernel addresses go no further than locating.
  std::uint64_t weight = 0;
  std::uint32_t count = 0;  ///< The index of the window's count that holds it.
  std::vector<std::uint64_t> counters;
  std::uint32_t repeats = 1;  ///< As Sample::repeats.
  bool operator==(const SampleRow&) const = default;
};

}  // namespace pmc
