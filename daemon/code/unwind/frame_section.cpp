// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/frame_section.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/model/error.h"

namespace pmc::unwind {
namespace {

constexpr uint64_t kMaxSectionBytes = 32 << 20;
constexpr size_t kMaxFunctions = 1 << 20;
/// A CIE's program is run again for each function, so its length multiplies the work.
constexpr size_t kMaxCieProgramBytes = 128;

uint64_t checked_section_size(uint64_t size) {
  if (size > kMaxSectionBytes) throw Error("its frame information takes over 32 MiB");
  return size;
}

/// Without section headers, the index that exceptions use tells where .eh_frame starts. A zero ends it.
std::optional<LoadedRange> find_eh_frame(const ElfHeaders& file) {
  if (const Elf64_Shdr* section = file.section(".eh_frame"))
    return LoadedRange{section->sh_addr, section->sh_offset, section->sh_size};
  const Elf64_Phdr* index = file.segment(PT_GNU_EH_FRAME);
  std::array<std::byte, kEhFrameHeaderBytes> head{};
  if (!index || index->p_filesz < head.size()) return std::nullopt;
  file.read(index->p_offset, head.data(), head.size());
  const auto address = eh_frame_address(head, index->p_vaddr, true);
  auto range = address ? file.loaded_from(*address, 0) : std::nullopt;
  if (!range) return std::nullopt;
  range->size = std::min(range->size, kMaxSectionBytes);
  return range;
}

}  // namespace

FrameSection::FrameSection(uint64_t size, uint64_t address, bool is_eh_frame)
    : address_(address), is_eh_frame_(is_eh_frame), bytes_(checked_section_size(size)) {}

std::unique_ptr<FrameSection> FrameSection::read_eh_frame(const ElfHeaders& file) {
  const auto range = find_eh_frame(file);
  if (!range) return nullptr;
  auto section = std::make_unique<FrameSection>(range->size, range->address, true);
  file.read(range->offset, section->bytes_.data(), range->size);
  return section;
}

std::unique_ptr<FrameSection> FrameSection::read_debug_frame(const ElfHeaders& file) {
  const Elf64_Shdr* header = file.section(".debug_frame");
  if (!header) return nullptr;
  auto stored = std::make_unique<FrameSection>(header->sh_size, 0, false);
  file.read(header->sh_offset, stored->bytes_.data(), header->sh_size);
  if (!(header->sh_flags & SHF_COMPRESSED)) return stored;

  const auto packing = ByteCursor(std::as_bytes(std::span(stored->bytes_))).take<Elf64_Chdr>();
  if (packing.ch_type != ELFCOMPRESS_ZLIB) throw Error("its .debug_frame is compressed, but not with zlib");
  auto section = std::make_unique<FrameSection>(packing.ch_size, 0, false);
  uLongf size = packing.ch_size;
  if (uncompress(section->bytes_.data(), &size, stored->bytes_.data() + sizeof(packing),
                 stored->bytes_.size() - sizeof(packing)) != Z_OK)
    throw Error("its compressed .debug_frame is damaged");
  return section;
}

void FrameSection::list(const ElfHeaders& file, std::vector<Fde>& functions) {
  const auto read = [this](uint64_t offset, size_t size) {
    return std::as_bytes(std::span(bytes_)).subspan(offset, size);
  };
  reader_.emplace(CfiSection{read, bytes_.size(), address_, is_eh_frame_},
                  Cie{.only_frameless = only_frameless_, .machine = file.machine()});
  while (const auto entry = reader_->next()) {
    const auto code = file.loaded_from(entry->address, PF_X);
    if (!code || entry->size > std::min<uint64_t>(code->size, UINT32_MAX) ||
        entry->cie->program.size() > kMaxCieProgramBytes)
      continue;
    if (functions.size() == kMaxFunctions) throw Error("it describes over 1048576 functions");
    functions.push_back({code->offset, entry->cie, bytes_.data() + entry->program_offset,
                         static_cast<uint32_t>(entry->program_size), static_cast<uint32_t>(entry->size)});
  }
}

}  // namespace pmc::unwind
