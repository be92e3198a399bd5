// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/frame_section.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/model/error.h"

namespace pmc::unwind {
namespace {

constexpr uint64_t kMaxSectionBytes = 32 << 20;
constexpr size_t kMaxFunctions = 1 << 20;
constexpr size_t kMaxPreludes = 1 << 16;
/// A prelude is run again for each function, so its length multiplies the work.
constexpr uint64_t kMaxPreludeBytes = 128;
/// Some versions of libdw read a few bytes past a damaged last entry.
constexpr size_t kSlackBytes = 64;

constexpr uint8_t kFormatBits = 0x0f;

uint64_t checked_section_size(uint64_t size) {
  if (size > kMaxSectionBytes) throw Error("its frame information takes over 32 MiB");
  return size;
}

uint64_t read_encoded(ByteReader& reader, uint8_t encoding) {
  switch (encoding & kFormatBits) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return reader.fixed<uint64_t>();
    case DW_EH_PE_udata4:
      return reader.fixed<uint32_t>();
    case DW_EH_PE_sdata4:
      return reader.fixed<int32_t>();
    case DW_EH_PE_udata2:
      return reader.fixed<uint16_t>();
    case DW_EH_PE_sdata2:
      return reader.fixed<int16_t>();
    case DW_EH_PE_uleb128:
      return reader.unsigned_leb();
    case DW_EH_PE_sleb128:
      return reader.signed_leb();
    default:
      reader.fail();
      return 0;
  }
}

/// `here` is the address at which the encoded bytes are loaded.
uint64_t read_address(ByteReader& reader, uint8_t encoding, uint64_t here) {
  const uint64_t value = read_encoded(reader, encoding);
  const int relative_to = encoding & ~kFormatBits;
  if (relative_to == DW_EH_PE_pcrel) return here + value;
  if (relative_to != DW_EH_PE_absptr) reader.fail();
  return value;
}

/// Without section headers, the index that exceptions use tells where .eh_frame starts. A zero ends it.
std::optional<LoadedRange> find_eh_frame(const ElfHeaders& file) {
  if (const Elf64_Shdr* section = file.section(".eh_frame"))
    return LoadedRange{section->sh_addr, section->sh_offset, section->sh_size};
  const Elf64_Phdr* index = file.segment(PT_GNU_EH_FRAME);
  std::array<uint8_t, 12> head{};
  constexpr size_t kEncodingAt = 1, kPointerAt = 4;
  if (!index || index->p_filesz < head.size()) return std::nullopt;
  file.read(index->p_offset, head.data(), head.size());
  ByteReader reader(Bytes(head).subspan(kPointerAt));
  auto extent = file.loaded_from(read_address(reader, head[kEncodingAt], index->p_vaddr + kPointerAt), 0);
  if (!extent || reader.failed()) return std::nullopt;
  extent->size = std::min(extent->size, kMaxSectionBytes);
  return extent;
}

bool apply_augmentation(const Dwarf_CIE& cie, Prelude& prelude) {
  const std::string_view letters = cie.augmentation;
  if (letters.empty()) return true;
  if (letters.front() != 'z') return false;
  prelude.has_augmentation_size = true;
  ByteReader data(Bytes(cie.augmentation_data, cie.augmentation_data_size));
  for (const char letter : letters.substr(1)) {
    if (letter == 'R') {
      prelude.address_encoding = data.byte();
    } else if (letter == 'P') {
      read_encoded(data, data.byte());
    } else if (letter == 'L') {
      data.byte();
    } else if (letter == 'S') {
      prelude.is_signal_frame = true;
    } else if (letter != 'B' && letter != 'G') {  // arm64's second signing key, and its tagged stacks
      return false;
    }
  }
  return !data.failed();
}

bool lies_within(const uint8_t* begin, const uint8_t* end, Bytes whole) {
  return whole.data() <= begin && begin <= end && end <= whole.data() + whole.size();
}

std::optional<Prelude> decode_prelude(const Dwarf_CIE& cie, Bytes section, const Machine& machine) {
  if (!lies_within(cie.initial_instructions, cie.initial_instructions_end, section)) return std::nullopt;
  if (cie.augmentation[0] == 'z' && cie.augmentation_data_size > kMaxPreludeBytes) return std::nullopt;
  Prelude prelude{.program = Bytes(cie.initial_instructions, cie.initial_instructions_end),
                  .code_factor = cie.code_alignment_factor,
                  .data_factor = cie.data_alignment_factor,
                  .return_column = cie.return_address_register,
                  .machine = machine};
  return apply_augmentation(cie, prelude) ? std::optional(prelude) : std::nullopt;
}

}  // namespace

FrameSection::FrameSection(uint64_t size, uint64_t address, bool is_eh_frame)
    : size_(checked_section_size(size)),
      address_(address),
      is_eh_frame_(is_eh_frame),
      bytes_(size + kSlackBytes) {}

std::unique_ptr<FrameSection> FrameSection::read_eh_frame(const ElfHeaders& file) {
  const auto extent = find_eh_frame(file);
  if (!extent) return nullptr;
  auto section = std::make_unique<FrameSection>(extent->size, extent->address, true);
  file.read(extent->offset, section->bytes_.data(), extent->size);
  return section;
}

std::unique_ptr<FrameSection> FrameSection::read_debug_frame(const ElfHeaders& file) {
  const Elf64_Shdr* header = file.section(".debug_frame");
  if (!header) return nullptr;
  auto stored = std::make_unique<FrameSection>(header->sh_size, 0, false);
  file.read(header->sh_offset, stored->bytes_.data(), header->sh_size);
  if (!(header->sh_flags & SHF_COMPRESSED)) return stored;

  Elf64_Chdr packing;
  std::memcpy(&packing, stored->bytes_.data(), sizeof(packing));
  if (stored->size_ < sizeof(packing) || packing.ch_type != ELFCOMPRESS_ZLIB)
    throw Error("its .debug_frame is compressed, but not with zlib");
  auto section = std::make_unique<FrameSection>(packing.ch_size, 0, false);
  if (uncompress(section->bytes_.data(), &section->size_, stored->bytes_.data() + sizeof(packing),
                 stored->size_ - sizeof(packing)) != Z_OK)
    throw Error("its compressed .debug_frame is damaged");
  return section;
}

const Prelude* FrameSection::prelude_at(const ElfHeaders& file, uint64_t offset) {
  if (offset >= size_) return nullptr;
  const auto [place, is_new] = preludes_.try_emplace(offset);
  if (is_new) {
    if (preludes_.size() > kMaxPreludes) throw Error("its frame information has over 65536 common entries");
    Elf_Data data{.d_buf = bytes_.data(), .d_size = std::min(size_, offset + kMaxPreludeBytes)};
    Dwarf_CFI_Entry entry{};
    Dwarf_Off next = 0;
    if (dwarf_next_cfi(file.header().e_ident, &data, is_eh_frame_, offset, &next, &entry) == 0 &&
        dwarf_cfi_cie_p(&entry))
      place->second = decode_prelude(entry.cie, Bytes(bytes_).first(data.d_size), file.machine());
    if (place->second) place->second->only_frameless = only_frameless_;
  }
  return place->second ? &*place->second : nullptr;
}

std::optional<Described> FrameSection::decode(const ElfHeaders& file, const Prelude& prelude,
                                              Bytes entry) const {
  ByteReader reader(entry);
  const uint64_t start =
      read_address(reader, prelude.address_encoding, address_ + (entry.data() - bytes_.data()));
  const uint64_t size = read_encoded(reader, prelude.address_encoding);
  if (prelude.has_augmentation_size) reader.block();
  const auto code = file.loaded_from(start, PF_X);
  // Linkers leave the entries of discarded functions at address 0.
  if (reader.failed() || start == 0 || !code || size == 0 ||
      size > std::min<uint64_t>(code->size, UINT32_MAX))
    return std::nullopt;
  return Described{code->offset, &prelude, reader.rest().data(), static_cast<uint32_t>(reader.rest().size()),
                   static_cast<uint32_t>(size)};
}

void FrameSection::list(const ElfHeaders& file, std::vector<Described>& functions) {
  Elf_Data data{.d_buf = bytes_.data(), .d_size = size_};
  for (Dwarf_Off offset = 0, next = 0; offset < size_; offset = next) {
    Dwarf_CFI_Entry entry{};
    const int result = dwarf_next_cfi(file.header().e_ident, &data, is_eh_frame_, offset, &next, &entry);
    if (result > 0 || next <= offset) break;
    if (result < 0 || dwarf_cfi_cie_p(&entry)) continue;
    const Prelude* prelude = prelude_at(file, entry.fde.CIE_pointer);
    if (!prelude || !lies_within(entry.fde.start, entry.fde.end, Bytes(bytes_).first(size_))) continue;
    const auto function = decode(file, *prelude, Bytes(entry.fde.start, entry.fde.end));
    if (!function) continue;
    if (functions.size() == kMaxFunctions) throw Error("it describes over 1048576 functions");
    functions.push_back(*function);
  }
}

}  // namespace pmc::unwind
