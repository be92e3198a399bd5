// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/arm64_designs.h"

#include <array>

namespace pmc::events::arm64 {
namespace {

constexpr Traits kSpeculative = kCountsSpeculativeAccesses | kCountsSpeculativeMisaligned;
/// AC03_CPU_52 or AC04_CPU_21, and AC03_CPU_29.
constexpr Traits kAmpereErrata = kMiscountsRetiredLoads | kMiscountsFrontendStalls;

/// A design has a trait only where Linux's table for it shows that, and a portable name needs it.
constexpr auto kDesigns = std::to_array<Design>({
    {0x41d03, "Cortex-A53"},
    {0x41d04, "Cortex-A35"},
    {0x41d05, "Cortex-A55"},
    {0x41d07, "Cortex-A57", kSpeculative},
    {0x41d08, "Cortex-A72", kSpeculative},
    {0x41d09, "Cortex-A73", kSpeculative},
    {0x41d0a, "Cortex-A75", kSpeculative},
    {0x41d0b, "Cortex-A76", kSpeculative},
    {0x41d0c, "Neoverse-N1", kSpeculative},
    {0x41d0d, "Cortex-A77", kSpeculative},
    {0x41d40, "Neoverse-V1", kSpeculative, "neoverse-v1"},
    {0x41d41, "Cortex-A78", kSpeculative},
    {0x41d44, "Cortex-X1", kSpeculative},
    {0x41d46, "Cortex-A510"},
    {0x41d47, "Cortex-A710", kSpeculative},
    {0x41d48, "Cortex-X2", kSpeculative},
    {0x41d49, "Neoverse-N2", kSpeculative, "neoverse-n2"},
    {0x41d4b, "Cortex-A78C", kSpeculative},
    {0x41d4c, "Cortex-X1C", kSpeculative},
    {0x41d4d, "Cortex-A715"},
    {0x41d4e, "Cortex-X3"},
    {0x41d4f, "Neoverse-V2", kSpeculative, "neoverse-v2"},
    {0x41d80, "Cortex-A520"},
    {0x41d81, "Cortex-A720"},
    {0x41d82, "Cortex-X4"},
    {0x41d83, "Neoverse-V3AE", kSpeculative, "neoverse-v3"},
    {0x41d84, "Neoverse-V3", kSpeculative, "neoverse-v3"},
    {0x41d8e, "Neoverse-N3", kCountsSpeculativeAccesses, "neoverse-n3"},
    {0x46001, "A64FX", kCountsSpeculativeAccesses},
    {0xc0ac3, "AmpereOne", kSpeculative | kAmpereErrata},
    {0xc0ac4, "AmpereOneX", kCountsSpeculativeAccesses | kAmpereErrata},
});

}  // namespace

std::span<const Design> designs() {
  return kDesigns;
}

}  // namespace pmc::events::arm64
