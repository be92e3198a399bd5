// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "code/elf/elf_file.h"
#include "code/tables/symbol_table.h"

namespace pmc::symbols {

/// The bounds of each function that has unwind data (.eh_frame, .debug_frame): sorted, disjoint and
/// nameless. Damaged data yields what came before the damage.
std::vector<SymbolRange> frame_bounds(const ElfFile& file);

}  // namespace pmc::symbols
