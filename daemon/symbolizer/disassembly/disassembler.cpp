// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/disassembly/disassembler.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <fmt/core.h>

#include "base/model/error.h"
#include "base/os/lazy_library.h"
#include "base/text/hex.h"

namespace pmc::symbolizer {
namespace {

using code::DecodedInstruction;
using code::Syntax;

constexpr const char* kCapstone = PMC_SONAME_capstone;

constexpr std::size_t kArmInstruction = 4;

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

/// Capstone 4 lacks many AVX-512 instructions, of which the C library's hottest functions are made. Their
/// size follows from their encoding, so decoding can go on after them. It is 0 unless `code` starts with a
/// whole x86-64 instruction that has a VEX or EVEX prefix.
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

/// A direct branch's target is its last operand.
std::optional<std::uint64_t> last_immediate(const cs_detail& detail, bool arm) {
  if (arm && detail.arm64.op_count > 0) {
    const cs_arm64_op& operand = detail.arm64.operands[detail.arm64.op_count - 1];
    if (operand.type == ARM64_OP_IMM) return operand.imm;
  }
  if (!arm && detail.x86.op_count == 1 && detail.x86.operands[0].type == X86_OP_IMM) {
    return detail.x86.operands[0].imm;
  }
  return std::nullopt;
}

}  // namespace

void load_capstone() {
  os::find_function<decltype(cs_open)>(kCapstone, "cs_open");
}

Disassembler::Disassembler(unsigned machine, Syntax syntax)
    : arm_(machine == EM_AARCH64), x86_64_(machine == EM_X86_64) {
  const cs_mode x86_mode = machine == EM_386 ? CS_MODE_32 : CS_MODE_64;
  if ((!arm_ && machine != EM_386 && machine != EM_X86_64) ||
      PMC_LAZY(kCapstone, cs_open)(arm_ ? CS_ARCH_ARM64 : CS_ARCH_X86, arm_ ? CS_MODE_ARM : x86_mode,
                                   &handle_) != CS_ERR_OK) {
    throw Error(fmt::format("code for ELF machine {} cannot be disassembled", machine),
                "report --by line or --by address shows its samples");
  }
  PMC_LAZY(kCapstone, cs_option)(handle_, CS_OPT_DETAIL, CS_OPT_ON);
  if (!arm_ && syntax == Syntax::att)
    PMC_LAZY(kCapstone, cs_option)(handle_, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
}

Disassembler::~Disassembler() {
  PMC_LAZY(kCapstone, cs_close)(&handle_);
}

DecodedInstruction Disassembler::decode(std::string_view code, std::uint64_t address) const {
  const std::size_t size = arm_ ? kArmInstruction : x86_64_ ? vector_instruction_size(code) : 0;
  const std::optional<DecodedInstruction> decoded = by_capstone(code, address);
  if (decoded && (size == 0 || size == decoded->size)) return *decoded;
  if (size == 0) return {code.size(), fmt::format("({} bytes that Capstone cannot decode)", code.size())};
  return {size, fmt::format("({}: unknown to Capstone)", text::to_hex(code.substr(0, size)))};
}

std::optional<DecodedInstruction> Disassembler::by_capstone(std::string_view code,
                                                            std::uint64_t address) const {
  cs_insn* found = nullptr;
  if (PMC_LAZY(kCapstone, cs_disasm)(handle_, reinterpret_cast<const std::uint8_t*>(code.data()), code.size(),
                                     address, 1, &found) != 1) {
    return std::nullopt;
  }
  DecodedInstruction decoded{found->size, found->mnemonic};
  if (found->op_str[0] != '\0') decoded.text = fmt::format("{:<6} {}", decoded.text, found->op_str);
  for (const unsigned group : {CS_GRP_JUMP, CS_GRP_CALL, CS_GRP_BRANCH_RELATIVE}) {
    if (PMC_LAZY(kCapstone, cs_insn_group)(handle_, found, group))
      decoded.target = last_immediate(*found->detail, arm_);
  }
  PMC_LAZY(kCapstone, cs_free)(found, 1);
  return decoded;
}

}  // namespace pmc::symbolizer
