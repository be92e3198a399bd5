// SPDX-License-Identifier: GPL-2.0-or-later
// What the compiler of tables knows of an architecture. Any build can compile for either.
#pragma once

#include <pmcsample/unwind_table.h>

#include <cstdint>

namespace pmc::unwind {

/// Registers go by their DWARF numbers.
struct Machine {
  std::uint16_t elf_machine = 0;
  std::uint8_t general_registers = 0;
  std::uint8_t sp = 0;
  std::uint8_t fp = 0;
  std::uint8_t base = 0;  ///< The third register that a walk follows.

  [[nodiscard]] constexpr bool is_arm64() const { return elf_machine == PMCS_ARM64_MACHINE; }
};

inline constexpr Machine kX86{PMCS_X86_MACHINE, PMCS_X86_REGISTERS, PMCS_X86_SP, PMCS_X86_FP, PMCS_X86_RBX};
inline constexpr Machine kArm64{PMCS_ARM64_MACHINE, PMCS_ARM64_REGISTERS, PMCS_ARM64_SP, PMCS_ARM64_FP,
                                PMCS_ARM64_LINK};
#if defined(__aarch64__)
inline constexpr Machine kThisMachine = kArm64;
#else
inline constexpr Machine kThisMachine = kX86;
#endif

}  // namespace pmc::unwind
