// SPDX-License-Identifier: GPL-2.0-or-later
// Works out arm64 frames from the instructions themselves. Linkers describe no PLT there, and the kernel
// strips its vdso of frame information.
#pragma once

#include <dwarf.h>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "symbolizer/cfi/frame_section.h"

namespace pmc::unwind {

/// The cie that the programs below go with.
inline constexpr std::array<uint8_t, 3> kArm64JustCalled{DW_CFA_def_cfa, PMCS_ARM64_SP, 0};
inline constexpr Cie kArm64Cie{.program = kArm64JustCalled,
                               .code_factor = 4,
                               .data_factor = -1,
                               .return_column = PMCS_ARM64_LINK,
                               .machine = kArm64};

/// A frame program for whole functions. Whatever no earlier code leads to is taken for the start of one,
/// so they must not use jump tables. Where the stack pointer cannot be followed, the frame is unsupported.
std::vector<uint8_t> trace_arm64_frames(std::span<const uint32_t> code);

}  // namespace pmc::unwind
