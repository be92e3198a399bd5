// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "code/elf/elf_file.h"

namespace pmc::symbols {

struct PltStub {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string target;          ///< The symbol that it jumps to, if it names one.
  std::uint64_t resolver = 0;  ///< Else the address of the indirect function that picks the target.
};

bool is_plt(const Section& section);

/// Decodes each stub to the slot that it jumps through, and finds that slot's relocation. Unlike
/// counting entries, this holds for every linker's layout. For x86-64, i386 and arm64.
std::vector<PltStub> plt_stubs(const ElfFile& file);

}  // namespace pmc::symbols
