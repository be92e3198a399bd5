// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/tables/layout.h"

#include <elf.h>

#include <algorithm>

namespace pmc::symbols {

Layout::Layout(const std::vector<Segment>& segments) {
  std::ranges::copy_if(segments, std::back_inserter(loads_),
                       [](const Segment& segment) { return segment.type == PT_LOAD; });
  // Where segments share bytes of the file, code was run through the executable one.
  std::ranges::stable_partition(loads_, [](const Segment& load) { return (load.flags & PF_X) != 0; });
}

std::optional<std::uint64_t> Layout::address_of(std::uint64_t offset) const {
  for (const Segment& load : loads_) {
    if (offset - load.offset < load.size) return load.address + (offset - load.offset);
  }
  return std::nullopt;
}

}  // namespace pmc::symbols
