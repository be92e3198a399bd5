// SPDX-License-Identifier: GPL-2.0-or-later
// Lays a grid out for a terminal, which may be too narrow for all of its columns.
#pragma once

#include <span>

#include "pmcctl/top/grid.h"

namespace pmc::top {

struct GridLayout {
  std::string heading;  ///< Over the names.
  std::size_t sorted = 0;
  bool ascending = false;
  std::size_t width = 0;
};

/// The titles, the sum, and then `rows`. The sorted column is always among those that are shown.
std::vector<std::string> grid_lines(const Grid& grid, std::span<const GridRow> rows,
                                    const GridLayout& layout);

}  // namespace pmc::top
