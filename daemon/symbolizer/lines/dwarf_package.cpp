// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/lines/dwarf_package.h"

#include <elf.h>

#include <array>
#include <cstring>
#include <map>

namespace pmc::lines {
namespace {

using symbols::BadFile;
using symbols::Bytes;
using Contents = std::map<std::string, std::string>;

constexpr std::uint64_t kLargestUnit = 64U << 20U;
constexpr const char* kStringOffsets = ".debug_str_offsets.dwo";

/// The sections that lines and inlined functions need, by their numbers in the index.
const char* section_of_column(std::uint32_t column, bool is_dwarf_5) {
  constexpr std::array<const char*, 9> kNames{
      nullptr, ".debug_info.dwo", nullptr, ".debug_abbrev.dwo",  ".debug_line.dwo",
      nullptr, kStringOffsets,    nullptr, ".debug_rnglists.dwo"};
  return column < kNames.size() - (is_dwarf_5 ? 0 : 1) ? kNames.at(column) : nullptr;
}

Bytes section_bytes_of(const symbols::ElfFile& package, std::string_view name) {
  const symbols::Section* section = package.section(name);
  return section != nullptr ? package.contents(*section) : Bytes();
}

/// The unit's row in the index, from 1; or 0. The hash table is open-addressed, by both halves of the ID.
std::uint32_t find_row(const Bytes& index, std::uint64_t slots, std::uint64_t id) {
  constexpr std::uint64_t kSlotsAt = 16;
  for (std::uint64_t tries = 0, slot = id; tries < slots; ++tries, slot += id >> 32U | 1U) {
    const auto row = index.get<std::uint32_t>(kSlotsAt + 8 * slots + 4 * (slot % slots));
    if (row == 0 || index.get<std::uint64_t>(kSlotsAt + 8 * (slot % slots)) == id) return row;
  }
  return 0;
}

/// All units share the package's strings. This copies those of one, and points its offsets at the copies.
void take_own_strings(const Bytes& all, bool has_header, Contents& contents) {
  std::string& strings = contents[".debug_str.dwo"];
  std::string& offsets = contents[kStringOffsets];
  for (std::size_t at = has_header ? 8 : 0; at + 4 <= offsets.size(); at += 4) {
    const auto theirs = ByteCursor(std::string_view(offsets).substr(at)).take<std::uint32_t>();
    const auto ours = static_cast<std::uint32_t>(strings.size());
    std::memcpy(&offsets[at], &ours, sizeof ours);
    strings.append(all.c_string(theirs)).push_back('\0');
    if (strings.size() > kLargestUnit) throw BadFile("has a split unit of over 64 MiB");
  }
}

std::string as_elf_file(Contents contents, unsigned machine) {
  std::string& names = contents[".shstrtab"] = std::string(1, '\0');
  std::vector<Elf64_Shdr> sections(1);
  for (const auto& [name, bytes] : contents) {
    sections.push_back(
        {.sh_name = static_cast<Elf64_Word>(names.size()), .sh_type = SHT_PROGBITS, .sh_addralign = 1});
    names.append(name).push_back('\0');
  }
  sections.back().sh_type = SHT_STRTAB;  // Its name sorts last.
  std::string file(sizeof(Elf64_Ehdr) + sections.size() * sizeof(Elf64_Shdr), '\0');
  auto section = sections.begin();
  for (const auto& [name, bytes] : contents) {
    (++section)->sh_offset = file.size();
    section->sh_size = bytes.size();
    file += bytes;
  }
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = static_cast<Elf64_Half>(machine),
      .e_version = EV_CURRENT,
      .e_shoff = sizeof header,
      .e_ehsize = sizeof header,
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<Elf64_Half>(sections.size()),
      .e_shstrndx = static_cast<Elf64_Half>(sections.size() - 1)};
  std::memcpy(file.data(), &header, sizeof header);
  std::memcpy(&file[sizeof header], sections.data(), sections.size() * sizeof(Elf64_Shdr));
  return file;
}

}  // namespace

std::optional<std::string> extract_split_unit(const symbols::ElfFile& package, std::uint64_t unit_id) {
  constexpr std::uint32_t kMostColumns = 16;
  const Bytes index = section_bytes_of(package, ".debug_cu_index");
  const auto [version, columns, units, slots] = index.get<std::array<std::uint32_t, 4>>(0);
  const std::uint64_t row = find_row(index, slots, unit_id);
  if (row == 0 || row > units || columns > kMostColumns) return std::nullopt;
  // After the hash table come a row of the columns' numbers, the rows of offsets, and the rows of sizes.
  const auto cell = [&, width = std::uint64_t{columns}, first = 16 + 12 * std::uint64_t{slots}](
                        std::uint64_t at_row, std::uint64_t column) {
    return index.get<std::uint32_t>(first + 4 * (at_row * width + column));
  };
  Contents contents;
  for (std::uint32_t column = 0; column < columns; ++column) {
    const char* name = section_of_column(cell(0, column), version == 5);
    const std::uint32_t size = cell(units + row, column);
    if (size > kLargestUnit) throw BadFile("has a split unit of over 64 MiB");
    if (name != nullptr && size > 0)
      contents[name] = section_bytes_of(package, name).text(cell(row, column), size);
  }
  take_own_strings(section_bytes_of(package, ".debug_str.dwo"), version == 5, contents);
  return as_elf_file(std::move(contents), package.machine());
}

}  // namespace pmc::lines
