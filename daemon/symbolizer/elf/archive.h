// SPDX-License-Identifier: GPL-2.0-or-later
// Libraries that are stored whole in a zip file, and run from there, as Android's and some Java programs'
// are.
#pragma once

#include <vector>

#include "symbolizer/elf/elf_file.h"

namespace pmc::symbols {

struct ArchiveMember {
  std::uint64_t offset = 0;
  ElfFile file;
};

/// The ELF files in a zip that could be mapped, in the order of their offsets. None for another kind of file.
/// Throws BadFile.
std::vector<ArchiveMember> mappable_members(const Bytes& archive);

}  // namespace pmc::symbols
