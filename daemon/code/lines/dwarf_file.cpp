// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/lines/dwarf_file.h"

#include <elf.h>

#include <cstring>

namespace pmc::lines {
namespace {

constexpr std::uint32_t kZstdSection = 2;

bool has_zstd_sections(const symbols::ElfFile& file) {
  return std::ranges::any_of(file.sections(), [&](const symbols::Section& section) {
    return (section.flags & SHF_COMPRESSED) != 0 &&
           file.bytes().get<std::uint32_t>(section.offset) == kZstdSection;
  });
}

/// An ELF file of only the debug sections, unpacked: libelf before 0.189 cannot read zstd.
std::string unpacked_image(const symbols::ElfFile& file) {
  std::string image(sizeof(Elf64_Ehdr), '\0');
  std::string names(1, '\0');
  std::vector<Elf64_Shdr> sections(1);
  const auto add = [&](const std::string& name, Elf64_Word type, std::uint64_t size) {
    image.resize((image.size() + 7) / 8 * 8);
    sections.push_back({static_cast<Elf64_Word>(names.size()), type, 0, 0, image.size(), size});
    names.append(name).push_back('\0');
  };
  for (const symbols::Section& section : file.sections()) {
    if (!section.name.starts_with(".debug_") && section.name != ".gnu_debugaltlink") continue;
    const symbols::Bytes contents = file.contents(section);
    add(section.name, SHT_PROGBITS, contents.size());
    contents.each_piece([&](std::string_view piece) { image += piece; });
  }
  add("", SHT_STRTAB, names.size() + 1);
  image += names;
  image.resize((image.size() + 7) / 8 * 8);

  Elf64_Ehdr header{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT}, ET_DYN};
  header.e_machine = static_cast<Elf64_Half>(file.machine());
  header.e_version = EV_CURRENT;
  header.e_ehsize = sizeof header;
  header.e_shoff = image.size();
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = static_cast<Elf64_Half>(sections.size());
  header.e_shstrndx = header.e_shnum - 1;
  std::memcpy(image.data(), &header, sizeof header);
  return image.append(reinterpret_cast<const char*>(sections.data()), sections.size() * sizeof(Elf64_Shdr));
}

}  // namespace

bool has_dwarf(const symbols::ElfFile& file) {
  return file.section(".debug_info") != nullptr || file.section(".zdebug_info") != nullptr;
}

DwarfFile::DwarfFile(symbols::ElfFile file) : file_(std::move(file)) {
  if (has_zstd_sections(file_)) {
    image_ = unpacked_image(file_);
    elf_version(EV_CURRENT);
    elf_.reset(elf_memory(image_.data(), image_.size()));
    dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  } else {
    dwarf_.reset(dwarf_begin(file_.bytes().fd(), DWARF_C_READ));
  }
  if (!dwarf_)
    throw symbols::BadFile(std::string("has DWARF that cannot be read (") + dwarf_errmsg(-1) + ")");
}

}  // namespace pmc::lines
