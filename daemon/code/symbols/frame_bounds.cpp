// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/frame_bounds.h"

#include <elf.h>

#include <algorithm>
#include <unordered_map>

namespace pmc::symbols {
namespace {

// How .eh_frame encodes a pointer: a format in the low four bits, and what it is relative to.
enum PointerEncoding : std::uint8_t {
  kNativeWord = 0x00,
  kLeb128 = 0x01,
  kUnsigned16 = 0x02,
  kUnsigned32 = 0x03,
  kUnsigned64 = 0x04,
  kSigned16 = 0x0a,
  kSigned32 = 0x0b,
  kSigned64 = 0x0c,
  kFormatMask = 0x0f,
  kRelativeToItself = 0x10,
  kBaseMask = 0x70,
};

/// Walks the records of one section of call frame information.
class FrameWalker {
 public:
  FrameWalker(Bytes bytes, std::uint64_t address, bool wide)
      : cursor_(std::move(bytes)), address_(address), wide_(wide) {}

  /// .eh_frame_hdr begins with the address of .eh_frame.
  std::uint64_t read_header() {
    cursor_.seek(1);
    const auto encoding = cursor_.take<std::uint8_t>();
    cursor_.seek(4);
    return take_pointer(encoding);
  }

  void walk(bool debug_frame, std::vector<SymbolRange>& bounds) {
    for (std::size_t records = 0; cursor_.left() >= 8 && records < 2 * kMostFunctions; ++records) {
      const std::uint64_t record = cursor_.position();
      std::uint64_t length = cursor_.take<std::uint32_t>();
      const bool long_form = length == UINT32_MAX;
      if (long_form) length = cursor_.take<std::uint64_t>();
      if (length == 0 || length > cursor_.left()) return;
      const std::uint64_t body = cursor_.position();
      const std::uint64_t common = cursor_.take_word(long_form && debug_frame);
      if (debug_frame) {
        if (common != (long_form ? UINT64_MAX : UINT32_MAX)) read_function(kNativeWord, bounds);
      } else if (common == 0) {
        if (encodings_.size() < kMostCommonRecords) encodings_[record] = read_encoding();
      } else if (const auto found = encodings_.find(body - common); found != encodings_.end()) {
        read_function(found->second, bounds);
      }
      cursor_.seek(body + length);
    }
  }

 private:
  static constexpr std::size_t kMostCommonRecords = 65536;

  std::uint64_t take_number(std::uint8_t encoding) {
    switch (encoding & kFormatMask) {
      case kNativeWord:
        return cursor_.take_word(wide_);
      case kLeb128:
        return cursor_.take_leb128();
      case kUnsigned16:
        return cursor_.take<std::uint16_t>();
      case kUnsigned32:
        return cursor_.take<std::uint32_t>();
      case kSigned16:
        return cursor_.take<std::int16_t>();
      case kSigned32:
        return cursor_.take<std::int32_t>();
      case kUnsigned64:
      case kSigned64:
        return cursor_.take<std::uint64_t>();
      default:
        throw BadFile("has unwind data in an unknown encoding");
    }
  }

  std::uint64_t take_pointer(std::uint8_t encoding) {
    const std::uint64_t base =
        (encoding & kBaseMask) == kRelativeToItself ? address_ + cursor_.position() : 0;
    const std::uint64_t pointer = base + take_number(encoding);
    return wide_ ? pointer : pointer & UINT32_MAX;
  }

  /// Reads a common record (CIE) as far as the encoding of its functions' addresses.
  std::uint8_t read_encoding() {
    const auto version = cursor_.take<std::uint8_t>();
    const std::string augmentation = cursor_.take_c_string(16);
    if (!augmentation.starts_with('z')) return kNativeWord;
    cursor_.take_leb128();  // Code alignment.
    cursor_.take_leb128();  // Data alignment.
    take_return_register(version);
    cursor_.take_leb128();  // The augmentation's length.
    for (const char letter : augmentation) {
      if (letter == 'R') return cursor_.take<std::uint8_t>();
      if (letter == 'L') cursor_.take<std::uint8_t>();
      if (letter == 'P') take_number(cursor_.take<std::uint8_t>());
    }
    return kNativeWord;
  }

  std::uint64_t take_return_register(std::uint8_t version) {
    return version == 1 ? cursor_.take<std::uint8_t>() : cursor_.take_leb128();
  }

  void read_function(std::uint8_t encoding, std::vector<SymbolRange>& bounds) {
    const std::uint64_t start = take_pointer(encoding);
    const std::uint64_t size = take_number(encoding);
    // Linkers leave the records of discarded functions at address 0.
    if (start != 0) add_extent(bounds, start, size, SymbolRange::kNameless);
  }

  Cursor cursor_;
  std::uint64_t address_;
  bool wide_;
  std::unordered_map<std::uint64_t, std::uint8_t> encodings_;
};

void walk_eh_frame(const ElfFile& file, std::vector<SymbolRange>& bounds) {
  if (const Section* section = file.section(".eh_frame")) {
    FrameWalker(file.contents(*section), section->address, file.wide()).walk(false, bounds);
    return;
  }
  const auto header = std::ranges::find(file.segments(), std::uint32_t{PT_GNU_EH_FRAME}, &Segment::type);
  if (header == file.segments().end() || !file.sections().empty()) return;
  const std::uint64_t address =
      FrameWalker(file.loaded_at(header->address), header->address, file.wide()).read_header();
  FrameWalker(file.loaded_at(address), address, file.wide()).walk(false, bounds);
}

}  // namespace

std::vector<SymbolRange> frame_bounds(const ElfFile& file) {
  std::vector<SymbolRange> bounds;
  try {
    walk_eh_frame(file, bounds);
    if (const Section* section = file.section(".debug_frame")) {
      FrameWalker(file.contents(*section), 0, file.wide()).walk(true, bounds);
    }
  } catch (const BadFile&) {
    // Each record stands alone, so those read so far are good.
  }
  std::ranges::sort(bounds, {}, &SymbolRange::start);
  std::size_t kept = 0;
  for (const SymbolRange& bound : bounds) {
    if (kept == 0 || bound.start >= bounds[kept - 1].end()) bounds[kept++] = bound;
  }
  bounds.resize(kept);
  return bounds;
}

}  // namespace pmc::symbols
