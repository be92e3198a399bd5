// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/lines/dwarf_file.h"

#include <elfutils/libdwelf.h>

#include "base/text/hex.h"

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

void DwarfFile::open_shared_part(const std::string& own_path, const symbols::FileSource& source) {
  const char* link = nullptr;
  const void* id = nullptr;
  const ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(get(), &link, &id);
  if (id_size <= 0) return;
  const std::string build_id =
      text::to_hex({static_cast<const char*>(id), static_cast<std::size_t>(id_size)});
  const std::string path = *link == '/' ? link : own_path.substr(0, own_path.rfind('/') + 1) + link;
  std::optional<symbols::ElfFile> part =
      symbols::try_elf(source({code::FileRequest::Kind::dwarf_part, "", path}).file.duplicate());
  if (!part || part->build_id() != build_id) part = symbols::find_debug_file(build_id, nullptr, source).file;
  if (!part) return;
  try {
    shared_part_ = std::make_unique<DwarfFile>(*part);
    dwarf_setalt(get(), shared_part_->get());
  } catch (const symbols::BadFile&) {
    // The lines do not depend on it.
  }
}

}  // namespace pmc::lines
