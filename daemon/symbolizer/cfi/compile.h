// SPDX-License-Identifier: GPL-2.0-or-later
// Turns a file's call frame information into an unwind table.
#pragma once

#include <optional>

#include "code/unwind/table.h"
#include "symbolizer/elf/elf_file.h"

namespace pmc::unwind {

/// Compiles an ELF file's .eh_frame and .debug_frame, and the .debug_frame of its debug file if one is given.
/// Go's functions get rules from its own table, and other code without frame information from its
/// instructions. Returns nothing for a 32-bit file. Throws Error if the file is damaged or passes the limits;
/// frame pointers are then the best that is left. No walk here can use a table for another machine.
std::optional<Table> compile(const symbols::ElfFile& file, const symbols::ElfFile* debug = nullptr,
                             const Machine& machine = kThisMachine);

}  // namespace pmc::unwind
