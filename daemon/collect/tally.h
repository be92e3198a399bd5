// SPDX-License-Identifier: GPL-2.0-or-later
// A window before its code has names. Naming reads files, so it is done apart from counting.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/model/sample_row.h"
#include "base/model/window.h"

namespace pmc {

/// Code as it was loaded. Counting only compares these pointers and keeps them alive.
class Image;

/// An instruction, or a position in interpreted code, that has been located and not yet named.
struct CodeLocation {
  std::shared_ptr<Image> image;  ///< Null if nothing is known of the address.
  std::uint64_t offset = 0;
};

struct Tally {
  Window window;                        ///< Whole but for its modules, functions and frames.
  std::vector<CodeLocation> locations;  ///< Frame N will be the name of location N.
  std::vector<SampleRow> rows;          ///< In time order; only on request.
};

}  // namespace pmc
