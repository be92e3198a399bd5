// SPDX-License-Identifier: GPL-2.0-or-later
// Lays a sheet out for a terminal, which may be too narrow for all of its columns.
#pragma once

#include <span>

#include "pmcctl/top/sheet.h"

namespace pmc::top {

struct SheetLayout {
  std::string heading;  ///< Over the names.
  std::size_t sorted = 0;
  bool ascending = false;
  std::size_t width = 0;
};

/// The titles, the sum, and then `rows`. The sorted column is always among those that are shown.
std::vector<std::string> sheet_lines(const Sheet& sheet, std::span<const SheetRow> rows,
                                     const SheetLayout& layout);

}  // namespace pmc::top
