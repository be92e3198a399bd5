// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "code/elf/elf_file.h"
#include "code/tables/symbol_table.h"

namespace pmc::symbols {

/// The functions in the table that Go's runtime (1.18 and later) keeps even in a stripped program.
/// Their names are added to `pool`. Empty for other programs.
std::vector<SymbolRange> go_functions(const ElfFile& file, Scratch& pool);

}  // namespace pmc::symbols
