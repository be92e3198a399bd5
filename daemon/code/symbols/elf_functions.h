// SPDX-License-Identifier: GPL-2.0-or-later
// Decides which function each byte of an ELF file's code belongs to.
#pragma once

#include <string>

#include "code/elf/elf_file.h"
#include "code/symbols/symbol_table.h"

namespace pmc::symbols {

struct ElfFunctions {
  SymbolTable table;     ///< By link-time address.
  bool stripped = true;  ///< No full symbol table was found.
  std::string problem;   ///< The first damage that was met, as in BadFile.
};

/// Either file may be null. In order of trust: PLT stubs, symbols with a size, labels without one,
/// and the nameless bounds of the unwind data. A damaged part costs only the names in it.
ElfFunctions read_functions(const ElfFile* code, const ElfFile* debug);

}  // namespace pmc::symbols
