// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/elf/elf_file.h"

#include <elf.h>
#include <sys/auxv.h>
#include <xxhash.h>

#include <algorithm>

#include "base/model/frame.h"
#include "base/text/hex.h"
#include "code/elf/decompress.h"

namespace pmc::symbols {
namespace {

constexpr std::uint64_t kMostSegments = 1024;
constexpr std::uint64_t kMostSections = 65536;
constexpr std::size_t kLongestSectionName = 64;
constexpr std::uint64_t kMostNoteBytes = 65536;
constexpr std::uint32_t kCompressedWithZstd = 2;

/// Beyond `kMostHashed`, both ends and the size stand for the file.
std::string content_hash(const Bytes& bytes) {
  constexpr std::uint64_t kMostHashed = 256U << 20U;
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset_withSeed(state.get(), bytes.size());
  const auto add = [&](std::string_view piece) {
    XXH3_128bits_update(state.get(), piece.data(), piece.size());
  };
  const std::uint64_t head = std::min(bytes.size(), kMostHashed / 2);
  const std::uint64_t tail = std::min(bytes.size() - head, kMostHashed / 2);
  bytes.slice(0, head).each_piece(add);
  bytes.slice(bytes.size() - tail, tail).each_piece(add);
  XXH128_canonical_t digest;
  XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(state.get()));
  return text::to_hex({reinterpret_cast<const char*>(&digest), sizeof digest});
}

}  // namespace

Layout::Layout(const std::vector<Segment>& segments) {
  std::ranges::copy_if(segments, std::back_inserter(loads_),
                       [](const Segment& segment) { return segment.type == PT_LOAD; });
  // Where segments share bytes of the file, code was run through the executable one.
  std::ranges::stable_partition(loads_, [](const Segment& load) { return (load.flags & PF_X) != 0; });
}

std::optional<std::uint64_t> Layout::address_of(std::uint64_t offset) const {
  for (const Segment& load : loads_) {
    if (offset - load.offset < load.size) return load.address + (offset - load.offset);
  }
  return std::nullopt;
}

bool ElfFile::has_magic(const Bytes& bytes) {
  return bytes.size() >= SELFMAG && bytes.text(0, SELFMAG) == ELFMAG;
}

ElfFile::ElfFile(Bytes bytes) : bytes_(std::move(bytes)) {
  if (!has_magic(bytes_)) throw BadFile("is not ELF");
  if (bytes_.get<char>(EI_DATA) == ELFDATA2MSB) throw BadFile("is big-endian");
  wide_ = bytes_.get<char>(EI_CLASS) != ELFCLASS32;
  if (wide_) {
    read_headers<Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr>();
  } else {
    read_headers<Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr>();
  }
}

template <typename Header, typename ProgramHeader, typename SectionHeader>
void ElfFile::read_headers() {
  const auto header = bytes_.get<Header>(0);
  machine_ = header.e_machine;
  entry_point_ = header.e_entry;
  if (header.e_phnum > kMostSegments) throw BadFile("has more than 1024 segments");
  each_record(bytes_.slice(header.e_phoff, header.e_phnum * sizeof(ProgramHeader)), sizeof(ProgramHeader),
              [&](ByteCursor cursor) {
                const auto raw = cursor.take<ProgramHeader>();
                segments_.push_back({raw.p_type, raw.p_flags, raw.p_offset, raw.p_vaddr, raw.p_filesz});
              });
  try {
    if (header.e_shoff != 0) read_sections<SectionHeader>(header.e_shoff, header.e_shnum, header.e_shstrndx);
  } catch (const BadFile&) {
    sections_.clear();
    sections_damaged_ = true;
  }
}

template <typename SectionHeader>
void ElfFile::read_sections(std::uint64_t offset, std::uint64_t count, std::uint64_t names_index) {
  const auto first = bytes_.get<SectionHeader>(offset);
  if (count == 0) count = first.sh_size;
  if (names_index == SHN_XINDEX) names_index = first.sh_link;
  if (count > kMostSections) throw BadFile("has too many sections");
  const Bytes table = bytes_.slice(offset, count * sizeof(SectionHeader));
  const auto names_header = table.get<SectionHeader>(names_index * sizeof(SectionHeader));
  const Bytes names(
      bytes_.text(names_header.sh_offset, std::min<std::uint64_t>(names_header.sh_size, 1U << 20U)));
  each_record(table, sizeof(SectionHeader), [&](ByteCursor cursor) {
    const auto raw = cursor.take<SectionHeader>();
    const Bytes name = names.slice(raw.sh_name, std::min(names.size() - raw.sh_name, kLongestSectionName));
    sections_.push_back(
        {name.c_string(0), raw.sh_type, raw.sh_link, raw.sh_flags, raw.sh_offset, raw.sh_addr, raw.sh_size});
  });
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
  if (section.type == SHT_NOBITS) return {};
  Bytes raw = bytes_.slice(section.offset, section.size);
  const auto after = [&](std::uint64_t header) { return raw.slice(header, raw.size() - header); };
  constexpr std::uint64_t kGnuHeader = 12;  // "ZLIB" and the size.
  if (section.name.starts_with(".zdebug")) return decompress(after(kGnuHeader), Packing::zlib);
  if ((section.flags & SHF_COMPRESSED) == 0) return raw;
  return decompress(after(wide_ ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr)),
                    raw.get<std::uint32_t>(0) == kCompressedWithZstd ? Packing::zstd : Packing::zlib);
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
  const std::string entries = bytes_.text(dynamic->offset, std::min(dynamic->size, Bytes::kPiece));
  for (ByteCursor cursor(entries); !cursor.at_end();) {
    const std::uint64_t found = cursor.take_word(wide_);
    const std::uint64_t value = cursor.take_word(wide_);
    if (found == tag) return value;
    if (found == DT_NULL) break;
  }
  return 0;
}

std::string ElfFile::build_id() const {
  const auto search = [this](const auto& parts, std::uint32_t note_type) {
    int tries = 16;
    for (const auto& part : parts) {
      if (part.type != note_type || part.offset > bytes_.size() || tries-- <= 0) continue;
      std::string id =
          build_id_in_notes(bytes_.slice(part.offset, std::min(part.size, bytes_.size() - part.offset)));
      if (!id.empty()) return id;
    }
    return std::string();
  };
  const std::string id = search(sections_, SHT_NOTE);
  return id.empty() ? search(segments_, PT_NOTE) : id;
}

std::string ElfFile::identity() const {
  const std::string id = build_id();
  return id.empty() ? "xxh128:" + content_hash(bytes_) : std::string(kBuildIdPrefix) + id;
}

ElfFile own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands over its address as a number.
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) throw BadFile("is missing");
  const std::size_t size = header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize;
  return ElfFile(Bytes(std::string(reinterpret_cast<const char*>(header), size)));
}

std::string build_id_in_notes(const Bytes& notes) {
  constexpr std::uint32_t kShortest = 4;
  constexpr std::uint32_t kLongest = 64;
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  const Bytes held(notes.text(0, std::min(notes.size(), kMostNoteBytes)));
  for (std::uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= held.size();) {
    const auto note = held.get<Elf64_Nhdr>(at);
    const std::uint64_t name = at + sizeof note;
    const std::uint64_t value = name + padded(note.n_namesz);
    if (value + note.n_descsz > held.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && held.c_string(name) == "GNU" && note.n_descsz >= kShortest &&
        note.n_descsz <= kLongest) {
      return text::to_hex(held.text(value, note.n_descsz));
    }
    at = value + padded(note.n_descsz);
  }
  return {};
}

}  // namespace pmc::symbols
