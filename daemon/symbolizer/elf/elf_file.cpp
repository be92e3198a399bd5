// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/auxv.h>

#include <algorithm>

#include "base/text/hex.h"
#include "symbolizer/elf/decompress.h"
#include "symbolizer/elf/libelf.h"

namespace pmc::symbols {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kLongestSectionName = 64;
constexpr std::uint64_t kMostSectionNameBytes = 1U << 20U;

std::string build_id_in(const Bytes& notes, bool wide) {
  constexpr std::uint32_t kShortest = 4;
  constexpr std::uint32_t kLongest = 64;
  std::string id;
  // Notes differ in length, so they must all be in one piece.
  const Bytes first = notes.slice(0, std::min(notes.size(), Bytes::kPiece / 2));
  each_table_piece(first, wide, ELF_T_NHDR, [&](Elf_Data* data, int /*count*/) {
    const std::string_view bytes(static_cast<const char*>(data->d_buf), data->d_size);
    GElf_Nhdr note;
    for (std::size_t at = 0, name = 0, value = 0;
         id.empty() && (at = gelf_getnote(data, at, &note, &name, &value)) != 0;) {
      if (note.n_type == NT_GNU_BUILD_ID && bytes.substr(name, note.n_namesz) == "GNU\0"sv &&
          note.n_descsz >= kShortest && note.n_descsz <= kLongest)
        id = text::to_hex(bytes.substr(value, note.n_descsz));
    }
  });
  return id;
}

}  // namespace

bool Section::compressed() const {
  return (flags & SHF_COMPRESSED) != 0 || name.starts_with(".zdebug");
}

bool ElfFile::has_magic(const Bytes& bytes) {
  return bytes.size() >= SELFMAG && bytes.text(0, SELFMAG) == ELFMAG;
}

ElfFile::ElfFile(Bytes bytes) : bytes_(std::move(bytes)) {
  if (!has_magic(bytes_)) throw BadFile("is not ELF");
  const ElfHandle handle(bytes_);
  GElf_Ehdr header;
  if (gelf_getehdr(handle.get(), &header) == nullptr) throw BadFile("is cut short or malformed");
  wide_ = gelf_getclass(handle.get()) == ELFCLASS64;
  machine_ = header.e_machine;
  entry_point_ = header.e_entry;
  read_segments(handle, header.e_phnum);
  if (header.e_shoff != 0) read_sections(handle);
  if (handle.sections_refused()) sections_damaged_ = true;
}

void ElfFile::read_segments(const ElfHandle& handle, std::size_t count) {
  if (count > kMostSegments) throw BadFile("has more than 1024 segments");
  for (int index = 0; segments_.size() < count; ++index) {
    GElf_Phdr raw;
    if (gelf_getphdr(handle.get(), index, &raw) == nullptr) throw BadFile("is cut short or malformed");
    segments_.push_back({raw.p_type, raw.p_flags, raw.p_offset, raw.p_vaddr, raw.p_filesz});
  }
}

void ElfFile::read_sections(const ElfHandle& handle) {
  std::vector<std::uint32_t> names;
  for (GElf_Shdr raw; gelf_getshdr(elf_getscn(handle.get(), names.size()), &raw) != nullptr;) {
    names.push_back(raw.sh_name);
    sections_.push_back(
        {{}, raw.sh_type, raw.sh_link, raw.sh_flags, raw.sh_offset, raw.sh_addr, raw.sh_size});
  }
  try {
    name_sections(handle, names);
  } catch (const BadFile&) {
    sections_damaged_ = true;
    // Sections without names can still lead to the symbols.
    const Section* symbols = section_of_type(SHT_SYMTAB);
    if (symbols == nullptr || symbols->link >= sections_.size() ||
        sections_[symbols->link].type != SHT_STRTAB)
      sections_.clear();
  }
}

/// elf_strptr() would first read as much as the table of names claims to hold.
void ElfFile::name_sections(const ElfHandle& handle, const std::vector<std::uint32_t>& names) {
  std::size_t index = 0;
  if (elf_getshdrstrndx(handle.get(), &index) != 0 || index >= sections_.size())
    throw BadFile("has no names of sections");
  const Bytes table(
      bytes_.text(sections_[index].offset, std::min(sections_[index].size, kMostSectionNameBytes)));
  if (std::ranges::max(names) >= table.size()) throw BadFile("has no names of sections");
  for (std::size_t i = 0; i < names.size(); ++i)
    sections_[i].name = table.c_string(names[i], kLongestSectionName);
}

const Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() || found->type == SHT_NOBITS ? nullptr : &*found;
}

const Section* ElfFile::section_of_type(std::uint32_t type) const {
  const auto found = std::ranges::find(sections_, type, &Section::type);
  return found == sections_.end() ? nullptr : &*found;
}

Bytes ElfFile::contents(const Section& section) const {
  constexpr std::uint64_t kMostUnpacked = 16U << 20U;
  if (section.type == SHT_NOBITS) return {};
  if (!section.compressed()) return bytes_.slice(section.offset, section.size);
  const auto handle = std::make_shared<ElfHandle>(bytes_);
  const Elf_Data* data = handle->unpack(&section - sections_.data(), kMostUnpacked, kMostPackingRatio);
  return {{static_cast<const char*>(data->d_buf), data->d_size}, handle};
}

Bytes ElfFile::loaded_at(std::uint64_t address) const {
  for (const Segment& segment : segments_) {
    const std::uint64_t inside = address - segment.address;
    if (segment.type == PT_LOAD && inside < segment.size) {
      return bytes_.slice(segment.offset + inside, segment.size - inside);
    }
  }
  return {};
}

std::optional<FileRange> ElfFile::code_from(std::uint64_t address) const {
  for (const Segment& segment : segments_) {
    const std::uint64_t inside = address - segment.address;
    if (segment.type == PT_LOAD && (segment.flags & PF_X) != 0 && inside < segment.size)
      return FileRange{segment.offset + inside, segment.size - inside};
  }
  return std::nullopt;
}

std::uint64_t ElfFile::dynamic_value(std::uint64_t tag) const {
  const auto dynamic = std::ranges::find(segments_, std::uint32_t{PT_DYNAMIC}, &Segment::type);
  if (dynamic == segments_.end()) return 0;
  std::uint64_t value = 0;
  const Bytes entries = bytes_.slice(dynamic->offset, std::min(dynamic->size, Bytes::kPiece));
  each_table_piece(entries, wide_, ELF_T_DYN, [&](Elf_Data* data, int /*count*/) {
    GElf_Dyn entry;
    for (int i = 0; value == 0 && gelf_getdyn(data, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i) {
      if (static_cast<std::uint64_t>(entry.d_tag) == tag) value = entry.d_un.d_val;
    }
  });
  return value;
}

DebugLink ElfFile::debug_link() const {
  const Section* link = section(".gnu_debuglink");
  if (link == nullptr || link->size > Bytes::kPiece) return {};
  // libdw reads the names of all sections whole.
  const ElfHandle handle(bytes_);
  std::size_t names = 0;
  if (elf_getshdrstrndx(handle.get(), &names) != 0 || names >= sections_.size() ||
      sections_[names].size > kMostSectionNameBytes || sections_[names].compressed())
    return {};
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(handle.get(), &checksum);
  return name != nullptr ? DebugLink{name, checksum} : DebugLink{};
}

std::string ElfFile::build_id() const {
  const auto search = [this](const auto& parts, std::uint32_t note_type) {
    int tries = 16;
    for (const auto& part : parts) {
      if (part.type != note_type || part.offset > bytes_.size() || tries-- <= 0) continue;
      std::string id =
          build_id_in(bytes_.slice(part.offset, std::min(part.size, bytes_.size() - part.offset)), wide_);
      if (!id.empty()) return id;
    }
    return std::string();
  };
  const std::string id = search(sections_, SHT_NOTE);
  return id.empty() ? search(segments_, PT_NOTE) : id;
}

ElfFile own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands over its address as a number.
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) throw BadFile("is missing");
  const std::size_t size = header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize;
  return ElfFile(Bytes(std::string(reinterpret_cast<const char*>(header), size)));
}

}  // namespace pmc::symbols
