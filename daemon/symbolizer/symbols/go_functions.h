// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/symbols/name_pool.h"
#include "symbolizer/symbols/range_sorter.h"

namespace pmc::symbols {

/// Adds the functions in the table that Go's runtime (1.18 and later) keeps even in a stripped program.
/// Other programs have none.
void add_go_functions(const ElfFile& file, NamePool& pool, RangeSorter& functions);

}  // namespace pmc::symbols
