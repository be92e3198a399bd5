// SPDX-License-Identifier: GPL-2.0-or-later
#include "annotate/disassembler.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <fmt/core.h>

#include "model/error.h"

namespace pmc::annotate {
namespace {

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

Disassembler::Disassembler(unsigned machine, Syntax syntax) : arm_(machine == EM_AARCH64) {
  const cs_mode x86_mode = machine == EM_386 ? CS_MODE_32 : CS_MODE_64;
  if ((!arm_ && machine != EM_386 && machine != EM_X86_64) ||
      cs_open(arm_ ? CS_ARCH_ARM64 : CS_ARCH_X86, arm_ ? CS_MODE_ARM : x86_mode, &handle_) != CS_ERR_OK) {
    throw Error(fmt::format("code for ELF machine {} cannot be disassembled", machine),
                "report --by line or --by address shows its samples");
  }
  cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
  if (!arm_ && syntax == Syntax::att) cs_option(handle_, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
}

Disassembler::~Disassembler() {
  cs_close(&handle_);
}

std::optional<Decoded> Disassembler::decode(std::string_view code, std::uint64_t address) const {
  cs_insn* found = nullptr;
  if (cs_disasm(handle_, reinterpret_cast<const std::uint8_t*>(code.data()), code.size(), address, 1,
                &found) != 1) {
    return std::nullopt;
  }
  Decoded decoded{found->size, found->mnemonic};
  if (found->op_str[0] != '\0') decoded.text = fmt::format("{:<6} {}", decoded.text, found->op_str);
  for (const unsigned group : {CS_GRP_JUMP, CS_GRP_CALL, CS_GRP_BRANCH_RELATIVE}) {
    if (cs_insn_group(handle_, found, group)) decoded.target = last_immediate(*found->detail, arm_);
  }
  cs_free(found, 1);
  return decoded;
}

}  // namespace pmc::annotate
