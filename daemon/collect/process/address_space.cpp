// SPDX-License-Identifier: GPL-2.0-or-later
#include "collect/process/address_space.h"

#include <algorithm>

namespace pmc::process {

void AddressSpace::map(Range range) {
  if (range.end <= range.start) return;
  if (ranges_.size() >= kMostRanges) forget_older_half();
  auto first = std::ranges::upper_bound(ranges_, range.start, {}, &Range::end);
  auto last = std::ranges::lower_bound(ranges_, range.end, {}, &Range::start);
  // Runtimes flip the protection of their code's pages all the time.
  if (last - first == 1 && !first->image && !range.image && first->start <= range.start &&
      first->end >= range.end) {
    first->since = range.since;
    return;
  }
  std::vector<Range> pieces;
  if (first != last && first->start < range.start) {
    pieces.push_back(*first);
    pieces.back().end = range.start;
  }
  const std::uint64_t end = range.end;
  pieces.push_back(std::move(range));
  if (first != last && last[-1].end > end) {
    Range& tail = pieces.emplace_back(last[-1]);
    tail.offset += end - tail.start;
    tail.start = end;
  }
  ranges_.insert(ranges_.erase(first, last), std::move_iterator(pieces.begin()),
                 std::move_iterator(pieces.end()));
}

Range* AddressSpace::find(std::uint64_t address) {
  const auto found = std::ranges::upper_bound(ranges_, address, {}, &Range::end);
  return found != ranges_.end() && found->start <= address ? &*found : nullptr;
}

void AddressSpace::forget_older_half() {
  const auto middle = ranges_.begin() + static_cast<std::ptrdiff_t>(ranges_.size() / 2);
  std::ranges::nth_element(ranges_, middle, {}, &Range::since);
  ranges_.erase(ranges_.begin(), middle);
  std::ranges::sort(ranges_, {}, &Range::start);
}

}  // namespace pmc::process
