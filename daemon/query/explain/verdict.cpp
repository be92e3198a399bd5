// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/explain/verdict.h"

#include <algorithm>

namespace pmc::query {

std::vector<Bound> possible_bounds(const SlotSplit& split) {
  constexpr std::array kStalls{Bound::memory, Bound::core, Bound::branches, Bound::frontend};
  const Estimate sibling = split.bounds_of(SlotPart::smt);
  // However the back end is split, one of its halves has half of it.
  double surely_reached = split.bounds_of(SlotPart::backend).low / 2;
  for (const Bound stall : kStalls)
    surely_reached = std::max(surely_reached, split.bounds_of(part_of(stall)).low);
  std::vector<Bound> possible;
  if (surely_reached <= kLeastStall * (1 - sibling.low)) possible.push_back(Bound::work);
  for (const Bound stall : kStalls) {
    const double most = split.bounds_of(part_of(stall)).high;
    if (most >= surely_reached && most > kLeastStall * (1 - sibling.high)) possible.push_back(stall);
  }
  return possible;
}

}  // namespace pmc::query
