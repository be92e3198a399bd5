// SPDX-License-Identifier: GPL-2.0-or-later
// Making room among the functions once they fill their share, so that a newcomer is always named.
#pragma once

#include "store/local/database.h"

namespace pmc::store {

struct CutBack {
  std::uint64_t functions = 0;
  std::uint64_t bytes = 0;
};

/// Whether functions and their names take more than their share of `max_size`.
bool functions_over_share(Database& database, std::uint64_t max_size);

/// Takes the latest functions from the modules that use most, and leaves their samples to an entry that is
/// named kNotKeptName. No window is read or changed. It does one bounded step, within a transaction.
CutBack cut_back_functions(Database& database, std::uint64_t max_size);

}  // namespace pmc::store
