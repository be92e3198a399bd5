// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/call_sites.h"

namespace pmc::unwind {

// The standard's search may assume an order, which nobody has checked.
std::optional<std::uint32_t> find_hidden(const std::vector<HiddenCaller>& callers, std::uint64_t offset) {
  for (std::size_t low = 0, high = callers.size(); low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (offset < callers[middle].begin) {
      high = middle;
    } else if (offset >= callers[middle].end) {
      low = middle + 1;
    } else {
      return callers[middle].function;
    }
  }
  return std::nullopt;
}

}  // namespace pmc::unwind
