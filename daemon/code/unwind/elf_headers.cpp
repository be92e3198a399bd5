// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/elf_headers.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/model/error.h"
#include "base/os/file.h"

namespace pmc::unwind {
namespace {

constexpr size_t kMaxSegments = 64;
constexpr size_t kMaxSectionNameBytes = 1 << 20;

}  // namespace

ElfHeaders::ElfHeaders(int fd, const Machine& machine) : fd_(fd), machine_(machine) {
  read(0, &header_, sizeof(header_));
  if (std::memcmp(header_.e_ident, ELFMAG, SELFMAG) != 0) throw Error("it is not an ELF file");
  if (!suits_machine()) return;
  read_segments();
  read_sections();
}

bool ElfHeaders::suits_machine() const {
  return header_.e_ident[EI_CLASS] == ELFCLASS64 && header_.e_ident[EI_DATA] == ELFDATA2LSB &&
         header_.e_machine == machine_.elf_machine;
}

void ElfHeaders::read_segments() {
  if (header_.e_phnum == 0) return;
  if (header_.e_phentsize != sizeof(Elf64_Phdr)) throw Error("its program headers are damaged");
  if (header_.e_phnum > kMaxSegments) throw Error("it has over 64 program headers");
  segments_.resize(header_.e_phnum);
  read(header_.e_phoff, segments_.data(), segments_.size() * sizeof(Elf64_Phdr));
}

// A program runs without section headers, so a file whose headers are useless is taken to have none.
void ElfHeaders::read_sections() {
  if (header_.e_shentsize != sizeof(Elf64_Shdr) || header_.e_shstrndx >= header_.e_shnum) return;
  try {
    sections_.resize(header_.e_shnum);
    read(header_.e_shoff, sections_.data(), sections_.size() * sizeof(Elf64_Shdr));
    const Elf64_Shdr& names = sections_[header_.e_shstrndx];
    section_names_.resize(std::min(names.sh_size, kMaxSectionNameBytes));
    read(names.sh_offset, section_names_.data(), section_names_.size());
  } catch (const Error&) {
    sections_.clear();
  }
}

const Elf64_Shdr* ElfHeaders::section(std::string_view name) const {
  for (const Elf64_Shdr& each : sections_) {
    if (each.sh_type == SHT_NOBITS || each.sh_size == 0 || each.sh_name >= section_names_.size()) continue;
    const std::string_view from_name = std::string_view(section_names_).substr(each.sh_name);
    if (from_name.starts_with(name) && from_name.substr(name.size()).starts_with('\0')) return &each;
  }
  return nullptr;
}

const Elf64_Phdr* ElfHeaders::segment(uint32_t type) const {
  const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
  return found == segments_.end() ? nullptr : &*found;
}

std::optional<LoadedRange> ElfHeaders::loaded_from(uint64_t address, uint32_t flags) const {
  for (const Elf64_Phdr& each : segments_) {
    const uint64_t inside = address - each.p_vaddr;
    if (each.p_type == PT_LOAD && (each.p_flags & flags) == flags && inside < each.p_filesz)
      return LoadedRange{address, each.p_offset + inside, each.p_filesz - inside};
  }
  return std::nullopt;
}

void ElfHeaders::read(uint64_t offset, void* to, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t got =
        pread(fd_, static_cast<char*>(to) + done, size - done, static_cast<off_t>(offset + done));
    if (got == 0) throw Error("it is cut short");
    if (got < 0 && errno != EINTR) throw Error("it cannot be read: " + os::error_text(errno));
    done += std::max<ssize_t>(got, 0);
  }
}

}  // namespace pmc::unwind
