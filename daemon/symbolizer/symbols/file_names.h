// SPDX-License-Identifier: GPL-2.0-or-later
// Decides which function each byte of an ELF file's code belongs to.
#pragma once

#include <string>

#include "code/tables/scratch.h"
#include "symbolizer/elf/elf_file.h"

namespace pmc::symbols {

/// Makes the bytes of a NameTable, in memory that does not grow with the number of functions. They hold all
/// that naming needs, so the file may change or vanish afterwards. Damage costs only the names that it hides.
///
/// One of `code` and `debug` may be null. `refused_debug` is the path of a debug file of another build, if
/// one was met. What is too large for memory goes to `work_file`, which is empty at first.
Bytes make_name_table(const ElfFile* code, const ElfFile* debug, const std::string& refused_debug,
                      const WorkFile& work_file);

}  // namespace pmc::symbols
