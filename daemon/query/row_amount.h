// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <vector>

#include "base/model/stored.h"

namespace pmc::query {

/// What one row had of one event.
struct RowAmount {
  Amount amount;
  double seconds = 0;           ///< For which the event counted.
  std::vector<double> batches;  ///< As Rate::batches.
  std::uint64_t at_entry = 0;   ///< The part of its total that is on a function's first instruction.
};

}  // namespace pmc::query
