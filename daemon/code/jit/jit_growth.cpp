// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/jit_growth.h"

#include <algorithm>

namespace pmc::symbols {

void JitGrowth::add(std::uint64_t size, Arrival arrival) {
  steps_.push_back({size, arrival});
}

void JitGrowth::keep_at_most(std::size_t most) {
  // The doubt that joining a step with the next would leave, in proportion to their age.
  const auto doubt = [this](const Step& step) {
    const Nanos latest = (&step + 1)->arrival.latest;
    return static_cast<double>(latest - step.arrival.earliest) /
           static_cast<double>(steps_.back().arrival.latest - latest + 1);
  };
  while (steps_.size() > most) {
    const auto joined = std::ranges::min_element(steps_.begin(), steps_.end() - 1, {}, doubt);
    joined[1].arrival.earliest = joined->arrival.earliest;
    steps_.erase(joined);
  }
  if (steps_.capacity() > 2 * most) steps_.shrink_to_fit();
}

Arrival JitGrowth::arrival_of(std::uint64_t size) const {
  return std::ranges::lower_bound(steps_, size, {}, &Step::size)->arrival;
}

}  // namespace pmc::symbols
