// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/cfi_reader.h"

#include <dwarf.h>
#include <elf.h>

#include <algorithm>
#include <array>

#include "base/model/error.h"

namespace pmc::unwind {
namespace {

constexpr size_t kMaxRecords = 4'000'000;
constexpr size_t kMaxCies = 1 << 16;
constexpr size_t kMaxCieBytes = 256;
/// So much of an FDE is read, to find where its program starts.
constexpr uint64_t kFdeHeadBytes = 1024;

constexpr uint8_t kFormatBits = 0x0f;

uint64_t take_encoded(ByteCursor& cursor, uint8_t encoding, bool wide) {
  switch (encoding & kFormatBits) {
    case DW_EH_PE_absptr:
      return cursor.take_word(wide);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return cursor.take<uint64_t>();
    case DW_EH_PE_udata4:
      return cursor.take<uint32_t>();
    case DW_EH_PE_sdata4:
      return cursor.take<int32_t>();
    case DW_EH_PE_udata2:
      return cursor.take<uint16_t>();
    case DW_EH_PE_sdata2:
      return cursor.take<int16_t>();
    case DW_EH_PE_uleb128:
      return cursor.take_uleb();
    case DW_EH_PE_sleb128:
      return cursor.take_sleb();
    default:
      cursor.fail();
      return 0;
  }
}

/// `here` is the address at which the encoded bytes are loaded.
uint64_t take_address(ByteCursor& cursor, uint8_t encoding, uint64_t here, bool wide) {
  const int relative_to = encoding & ~kFormatBits;
  if (relative_to != DW_EH_PE_pcrel && relative_to != DW_EH_PE_absptr) cursor.fail();
  const uint64_t address = take_encoded(cursor, encoding, wide) + (relative_to == DW_EH_PE_pcrel ? here : 0);
  return wide ? address : address & UINT32_MAX;
}

bool apply_augmentation(std::string_view letters, ByteCursor& fields, bool wide, Cie& cie) {
  if (letters.empty()) return true;
  if (letters.front() != 'z') return false;
  cie.has_augmentation_size = true;
  ByteCursor data(fields.take_block());
  for (const char letter : letters.substr(1)) {
    if (letter == 'R') {
      cie.address_encoding = data.take_byte();
    } else if (letter == 'P') {
      take_encoded(data, data.take_byte(), wide);
    } else if (letter == 'L') {
      data.take_byte();
    } else if (letter == 'S') {
      cie.is_signal_frame = true;
    } else if (letter != 'B' && letter != 'G') {  // arm64's second signing key, and its tagged stacks
      return false;
    }
  }
  return data.ok();
}

std::optional<Cie> decode_cie(ByteCursor fields, bool wide, Cie cie) {
  const uint8_t version = fields.take_byte();
  if (version != 1 && version != 3 && version != 4) return std::nullopt;
  const std::string_view augmentation = fields.take_c_string();
  if (version == 4) fields.take_bytes(2);  // The sizes of an address and of a segment selector.
  cie.code_factor = fields.take_uleb();
  cie.data_factor = fields.take_sleb();
  cie.return_column = version == 1 ? fields.take_byte() : fields.take_uleb();
  if (!apply_augmentation(augmentation, fields, wide, cie) || !fields.ok()) return std::nullopt;
  cie.program = {reinterpret_cast<const uint8_t*>(fields.rest().data()), fields.left()};
  return cie;
}

}  // namespace

struct CfiReader::Record {
  std::optional<uint64_t> cie;  ///< The offset of an FDE's CIE; nothing if it is a CIE itself.
  uint64_t fields = 0;          ///< The offset of what follows its length and that pointer.
  uint64_t end = 0;
};

std::optional<CfiReader::Record> CfiReader::record_at(uint64_t offset) {
  if (offset >= section_.bytes.size()) return std::nullopt;
  const size_t head_size = std::min<uint64_t>(section_.bytes.size() - offset, 20);
  ByteCursor head(buffer_.read(offset, head_size));
  uint64_t length = head.take<uint32_t>();
  const bool long_form = length == UINT32_MAX;
  if (long_form) length = head.take<uint64_t>();
  const uint64_t body = offset + head_size - head.left();
  const uint64_t pointer = head.take_word(long_form && !section_.is_eh_frame);
  Record record{.fields = offset + head_size - head.left(), .end = body + length};
  // A length of zero ends the section.
  if (!head.ok() || length > section_.bytes.size() - body || record.fields > record.end) return std::nullopt;
  if (section_.is_eh_frame && pointer != 0) record.cie = body - pointer;
  if (!section_.is_eh_frame && pointer != (long_form ? UINT64_MAX : UINT32_MAX)) record.cie = pointer;
  return record;
}

const Cie* CfiReader::cie_at(uint64_t offset) {
  const auto [known, is_new] = cies_.try_emplace(offset);
  if (cies_.size() > kMaxCies) throw Error("its frame information has over 65536 common entries");
  const auto record = is_new ? record_at(offset) : std::nullopt;
  if (record && !record->cie && record->end - record->fields <= kMaxCieBytes) {
    cie_bytes_.push_back(section_.bytes.text(record->fields, record->end - record->fields));
    known->second = decode_cie(ByteCursor(cie_bytes_.back()), section_.wide, defaults_);
  }
  return known->second ? &*known->second : nullptr;
}

std::optional<CfiReader::Entry> CfiReader::next() {
  while (const auto record = record_at(position_)) {
    if (++records_ > kMaxRecords) throw Error("its frame information has over 4,000,000 entries");
    position_ = record->end;
    const Cie* cie = record->cie && *record->cie < section_.bytes.size() ? cie_at(*record->cie) : nullptr;
    if (cie == nullptr) continue;
    const size_t head_size = std::min(record->end - record->fields, kFdeHeadBytes);
    ByteCursor fields(buffer_.read(record->fields, head_size));
    const uint64_t address =
        take_address(fields, cie->address_encoding, section_.address + record->fields, section_.wide);
    const uint64_t size = take_encoded(fields, cie->address_encoding, section_.wide);
    if (cie->has_augmentation_size) fields.take_block();
    const uint64_t program = record->fields + head_size - fields.left();
    // Linkers leave the entries of discarded functions at address 0.
    if (fields.ok() && address != 0 && size != 0)
      return Entry{cie, address, size, program, record->end - program};
  }
  return std::nullopt;
}

CfiSection eh_frame_of(const symbols::ElfFile& file) {
  if (const auto* section = file.section(".eh_frame"))
    return {file.contents(*section), section->address, true, file.wide()};
  // Without section headers, the index that exceptions use tells where it starts.
  const auto index = std::ranges::find(file.segments(), uint32_t{PT_GNU_EH_FRAME}, &symbols::Segment::type);
  using Head = std::array<std::byte, 12>;
  if (index == file.segments().end() || index->size < sizeof(Head)) return {};
  const auto head = file.bytes().get<Head>(index->offset);
  ByteCursor fields(head);
  const auto [version, encoding, count_encoding, table_encoding] = fields.take<std::array<uint8_t, 4>>();
  const uint64_t address = take_address(fields, encoding, index->address + 4, file.wide());
  return fields.ok() ? CfiSection{file.loaded_at(address), address, true, file.wide(), false} : CfiSection{};
}

CfiSection debug_frame_of(const symbols::ElfFile& file) {
  const auto* section = file.section(".debug_frame");
  return section != nullptr ? CfiSection{file.contents(*section), 0, false, file.wide()} : CfiSection{};
}

}  // namespace pmc::unwind
