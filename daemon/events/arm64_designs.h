// SPDX-License-Identifier: GPL-2.0-or-later
// The arm64 core designs that are known by name, and what their lists of events do not tell.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace pmc::events::arm64 {

/// A bit each.
using Traits = std::uint8_t;
inline constexpr Traits kCountsSpeculativeAccesses = 1U << 0U;    ///< It has `ld_spec` and `st_spec`.
inline constexpr Traits kCountsSpeculativeMisaligned = 1U << 1U;  ///< It has `unaligned_ldst_spec`.
inline constexpr Traits kMiscountsRetiredLoads = 1U << 2U;
inline constexpr Traits kMiscountsFrontendStalls = 1U << 3U;

struct Design {
  std::uint32_t identity = 0;  ///< MIDR_EL1's implementer, then its part number.
  std::string_view name;
  Traits traits = 0;
  std::string_view topdown_family = {};
};

std::span<const Design> designs();

}  // namespace pmc::events::arm64
