// SPDX-License-Identifier: GPL-2.0-or-later
// The user's registers as perf samples them.
#include <asm/perf_regs.h>
#include <pmcsample/unwind_table.h>

#include <array>

#include "code/unwind/link_register.h"
#include "code/unwind/machine.h"
#include "code/unwind/walk.h"

namespace pmc::unwind {
namespace {

constexpr int kPerfPc = -1;

struct PerfRegister {
  int bit;
  int dwarf_number;
};

/// In the order of their bits, which is the order in a sample.
using PerfRegisters = std::array<PerfRegister, PMCS_GENERAL_REGISTERS + 1>;

#if defined(__aarch64__)
constexpr PerfRegisters kPerfRegisters = [] {
  PerfRegisters all{};
  for (int bit = PERF_REG_ARM64_X0; bit <= PERF_REG_ARM64_SP; bit++) all.at(bit) = {bit, bit};
  all.back() = {PERF_REG_ARM64_PC, kPerfPc};
  return all;
}();
#else
constexpr PerfRegisters kPerfRegisters{{
    {PERF_REG_X86_AX, 0},
    {PERF_REG_X86_BX, 3},
    {PERF_REG_X86_CX, 2},
    {PERF_REG_X86_DX, 1},
    {PERF_REG_X86_SI, 4},
    {PERF_REG_X86_DI, 5},
    {PERF_REG_X86_BP, 6},
    {PERF_REG_X86_SP, 7},
    {PERF_REG_X86_IP, kPerfPc},
    {PERF_REG_X86_R8, 8},
    {PERF_REG_X86_R9, 9},
    {PERF_REG_X86_R10, 10},
    {PERF_REG_X86_R11, 11},
    {PERF_REG_X86_R12, 12},
    {PERF_REG_X86_R13, 13},
    {PERF_REG_X86_R14, 14},
    {PERF_REG_X86_R15, 15},
}};
#endif

}  // namespace

uint64_t perf_register_mask() {
  uint64_t mask = 0;
  for (const PerfRegister& each : kPerfRegisters) mask |= uint64_t{1} << each.bit;
  return mask;
}

uint64_t perf_link_mask() {
#if defined(__aarch64__)
  return 1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_LR | 1ULL << PERF_REG_ARM64_SP |
         1ULL << PERF_REG_ARM64_PC;
#else
  return 1ULL << PERF_REG_X86_BP | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP;
#endif
}

pmcs_registers from_perf_registers(std::span<const uint64_t> values, bool is_32bit, uint64_t mask) {
  pmcs_registers registers{.flags = is_32bit ? PMCS_REGISTERS_32BIT : 0, .signature_mask = signature_mask()};
  for (const auto& [bit, number] : kPerfRegisters) {
    if ((mask >> bit & 1) == 0 || values.empty()) continue;
    const uint64_t value = is_32bit ? static_cast<uint32_t>(values.front()) : values.front();
    values = values.subspan(1);
    if (number == kPerfPc) {
      registers.pc = value;
    } else {
      registers.value[number] = value;
      registers.known |= PMCS_REGISTER_BIT(number);
    }
  }
  // Arm and Thumb code agree on no frame record.
  if (is_32bit && kThisMachine.is_arm64()) registers.known = PMCS_REGISTER_BIT(PMCS_REGISTER_SP);
  return registers;
}

}  // namespace pmc::unwind
