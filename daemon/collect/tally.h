// SPDX-License-Identifier: GPL-2.0-or-later
// A window before its code has names. Naming reads files, so it is done apart from counting.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "model/window.h"

namespace pmc {

/// Code as it was loaded. Counting only compares these pointers and keeps them alive.
class Image;

/// An instruction that has been located and not yet named.
struct Place {
  std::shared_ptr<Image> image;  ///< Null if nothing is known of the address.
  std::uint64_t offset = 0;
};

/// One sample, for those who want more than counts.
struct SampleRow {
  Nanos time = 0;
  std::uint64_t tsc = 0;
  std::uint64_t sequence = 0;
  std::uint64_t pc = 0;  ///< 0 in kernel mode: kernel addresses go no further than locating.
  std::uint64_t weight = 0;
  std::uint32_t count = 0;  ///< The index of the window's count that holds it.
  std::vector<std::uint64_t> counters;
  bool operator==(const SampleRow&) const = default;
};

struct Tally {
  Window window;                ///< Whole but for its modules, functions and frames.
  std::vector<Place> places;    ///< Frame N will be the name of place N.
  std::vector<SampleRow> rows;  ///< In time order; only on request.
};

}  // namespace pmc
