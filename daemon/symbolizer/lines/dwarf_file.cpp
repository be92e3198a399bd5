// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/lines/dwarf_file.h"

namespace pmc::lines {

bool has_dwarf(const symbols::ElfFile& file) {
  return file.section(".debug_info") != nullptr || file.section(".zdebug_info") != nullptr;
}

DwarfFile::DwarfFile(const symbols::ElfFile& file) : elf_(file.bytes()) {
  // libdw would unpack zlib's sections itself, but of any size, and it passes over those of zstd.
  constexpr std::uint64_t kMostUnpacked = 1U << 30U;
  constexpr std::uint64_t kMostRatio = 1000;
  for (const symbols::Section& section : file.sections()) {
    if ((section.flags & SHF_COMPRESSED) != 0 && section.type != SHT_NOBITS &&
        section.name.starts_with(".debug_"))
      elf_.unpack(&section - file.sections().data(), kMostUnpacked, kMostRatio);
  }
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  if (!dwarf_)
    throw symbols::BadFile(std::string("has DWARF that cannot be read (") + dwarf_errmsg(-1) + ")");
}

}  // namespace pmc::lines
