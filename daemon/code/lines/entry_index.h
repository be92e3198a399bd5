// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <elfutils/libdw.h>

#include <algorithm>
#include <vector>

namespace pmc::lines {

/// Finds the DWARF entry whose code holds an address.
class EntryIndex {
 public:
  void add(Dwarf_Die entry) {
    Dwarf_Addr base = 0;
    Span span{0, 0, entry};
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &span.start, &span.end)) > 0;) {
      // Linkers leave the code that they discard at 0 or 1.
      if (span.start > 1 && span.start < span.end) spans_.push_back(span);
    }
  }

  /// Of entries that claim the same code, as copies of an inline function do, the linker kept the first.
  void sort() {
    std::ranges::stable_sort(spans_, {}, &Span::start);
    const auto same_start = [](const Span& a, const Span& b) { return a.start == b.start; };
    spans_.erase(std::unique(spans_.begin(), spans_.end(), same_start), spans_.end());
  }

  Dwarf_Die* find(Dwarf_Addr address) {
    const auto after = std::ranges::upper_bound(spans_, address, {}, &Span::start);
    return after == spans_.begin() || address >= (after - 1)->end ? nullptr : &(after - 1)->entry;
  }

 private:
  struct Span {
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    Dwarf_Die entry{};
  };
  std::vector<Span> spans_;
};

}  // namespace pmc::lines
