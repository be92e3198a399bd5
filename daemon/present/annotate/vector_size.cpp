// SPDX-License-Identifier: GPL-2.0-or-later
#include "present/annotate/vector_size.h"

namespace pmc::present {
namespace {

constexpr unsigned kShortVex = 0xC5;
constexpr unsigned kLongVex = 0xC4;
constexpr unsigned kEvex = 0x62;
constexpr unsigned kMap0F = 1;
constexpr unsigned kMap0F3A = 3;
constexpr unsigned kZeroUpper = 0x77;  ///< The only one without operands.
/// Shuffles, shifts, comparisons, and the insertion and extraction of words.
constexpr std::string_view kImmediateInMap0F = "\x70\x71\x72\x73\xC2\xC4\xC5\xC6";

/// The ModRM byte, with the SIB byte and the displacement that it calls for.
std::size_t operand_size(unsigned modrm, unsigned sib) {
  const unsigned mode = modrm >> 6U;
  if (mode == 3) return 1;
  const bool indexed = (modrm & 7U) == 4;
  const bool baseless = mode == 0 && ((indexed ? sib : modrm) & 7U) == 5;
  return (indexed ? 2 : 1) + (mode == 2 || baseless ? 4 : mode);
}

}  // namespace

std::size_t vector_instruction_size(std::string_view code) {
  const auto byte = [&](std::size_t at) {
    return at < code.size() ? static_cast<unsigned char>(code[at]) : 0U;
  };
  if (byte(0) != kShortVex && byte(0) != kLongVex && byte(0) != kEvex) return 0;
  const std::size_t prefix = byte(0) == kShortVex ? 2 : byte(0) == kLongVex ? 3 : 4;
  const unsigned map = byte(0) == kShortVex ? kMap0F : byte(1) & 7U;
  const unsigned opcode = byte(prefix);
  std::size_t size = prefix + 1;
  if (map != kMap0F || opcode != kZeroUpper) size += operand_size(byte(size), byte(size + 1));
  if (map == kMap0F3A ||
      (map == kMap0F && kImmediateInMap0F.find(static_cast<char>(opcode)) != std::string_view::npos))
    ++size;
  return size <= code.size() ? size : 0;
}

}  // namespace pmc::present
