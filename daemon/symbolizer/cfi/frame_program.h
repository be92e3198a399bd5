// SPDX-License-Identifier: GPL-2.0-or-later
// Runs DWARF's call frame instructions. libdw answers for one address at a time, by running a function's
// program from its start: a whole table would take time in the square of each function's length.
#pragma once

#include "symbolizer/cfi/frame_section.h"
#include "symbolizer/cfi/table_builder.h"

namespace pmc::unwind {

/// Adds rules for all of the function. From a damaged or unknown instruction on, they are "unsupported".
void run_frame_program(const Fde& function, TableBuilder& table);

}  // namespace pmc::unwind
