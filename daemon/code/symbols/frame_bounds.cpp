// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/frame_bounds.h"

#include <algorithm>

#include "code/cfi/cfi_reader.h"

namespace pmc::symbols {

std::vector<SymbolRange> frame_bounds(const ElfFile& file) {
  std::vector<SymbolRange> bounds;
  try {
    for (const auto section_of : {unwind::eh_frame_of, unwind::debug_frame_of}) {
      unwind::CfiReader reader(section_of(file));
      while (const auto entry = reader.next())
        add_range(bounds, entry->address, entry->size, SymbolRange::kNameless);
    }
  } catch (const Error&) {
    // Each record stands alone, so those read so far are good.
  }
  std::ranges::sort(bounds, {}, &SymbolRange::start);
  std::size_t kept = 0;
  for (const SymbolRange& bound : bounds) {
    if (kept == 0 || bound.start >= bounds[kept - 1].end()) bounds[kept++] = bound;
  }
  bounds.resize(kept);
  return bounds;
}

}  // namespace pmc::symbols
