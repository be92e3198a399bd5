// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/disassembly/x86_lengths.h"

namespace pmc::symbolizer {
namespace {

constexpr unsigned kShortVex = 0xC5;
constexpr unsigned kLongVex = 0xC4;
constexpr unsigned kEvex = 0x62;
constexpr unsigned kEscape = 0x0F;
constexpr unsigned kMap0F = 1;
constexpr unsigned kMap0F3A = 3;
constexpr unsigned kPromotedMap = 4;   ///< APX's forms of the old instructions.
constexpr unsigned kZeroUpper = 0x77;  ///< The only one without operands.
/// Shuffles, shifts, comparisons, and the insertion and extraction of words.
constexpr std::string_view kImmediateInMap0F = "\x70\x71\x72\x73\xC2\xC4\xC5\xC6";
constexpr std::string_view kGroupsInMap0F = "\x01\x18\x1C\x1E\xAE\xC7";
constexpr std::string_view kLegacyPrefixes = "\x26\x2E\x36\x3E\x64\x65\x66\x67\xF0\xF2\xF3";

bool is_one_of(std::string_view bytes, unsigned byte) {
  return bytes.find(static_cast<char>(byte)) != std::string_view::npos;
}

/// The ModRM byte, with the SIB byte and the displacement that it calls for.
std::size_t operand_size(unsigned modrm, unsigned sib) {
  const unsigned mode = modrm >> 6U;
  if (mode == 3) return 1;
  const bool indexed = (modrm & 7U) == 4;
  const bool baseless = mode == 0 && ((indexed ? sib : modrm) & 7U) == 5;
  return (indexed ? 2 : 1) + (mode == 2 || baseless ? 4 : mode);
}

std::size_t promoted_immediate_size(unsigned opcode, unsigned modrm, bool of_16_bits) {
  const bool is_test = (modrm & 0x30U) == 0;
  if (is_one_of("\x24\x2C\x6B\x80\x83\xC0\xC1", opcode) || (opcode == 0xF6 && is_test)) return 1;
  return is_one_of("\x69\x81", opcode) || (opcode == 0xF7 && is_test) ? (of_16_bits ? 2 : 4) : 0;
}

}  // namespace

std::size_t x86_size_by_encoding(std::string_view code) {
  std::size_t size = 0;
  const auto byte = [&](std::size_t at) {
    return at < code.size() ? static_cast<unsigned char>(code[at]) : 0U;
  };
  while (is_one_of(kLegacyPrefixes, byte(size))) ++size;
  const std::size_t first = size;
  const unsigned lead = byte(first);
  if (lead == kShortVex || lead == kLongVex || lead == kEvex) {
    const unsigned map = lead == kShortVex ? kMap0F : byte(first + 1) & 7U;
    size += lead == kShortVex ? 2 : lead == kLongVex ? 3 : 4;
    const unsigned opcode = byte(size++);
    const unsigned modrm = byte(size);
    if (map != kMap0F || opcode != kZeroUpper) size += operand_size(modrm, byte(size + 1));
    if (map == kMap0F3A || (map == kMap0F && is_one_of(kImmediateInMap0F, opcode))) ++size;
    if (map == kPromotedMap) size += promoted_immediate_size(opcode, modrm, (byte(first + 2) & 0x83U) == 1);
  } else {
    if ((lead & 0xF0U) == 0x40) ++size;  // REX
    if (byte(size) != kEscape) return 0;
    const unsigned second = byte(size + 1);
    if (second != 0x38 && second != 0x3A && !is_one_of(kGroupsInMap0F, second)) return 0;
    size += second == 0x38 || second == 0x3A ? 3 : 2;
    size += operand_size(byte(size), byte(size + 1)) + (second == 0x3A ? 1 : 0);
  }
  return size <= code.size() ? size : 0;
}

}  // namespace pmc::symbolizer
