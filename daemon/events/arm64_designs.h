// SPDX-License-Identifier: GPL-2.0-or-later
// The arm64 core designs that are known by name.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace pmc::events::arm64 {

struct Design {
  std::uint32_t identity = 0;  ///< MIDR_EL1's implementer, then its part number.
  std::string_view name;
};

std::span<const Design> designs();

}  // namespace pmc::events::arm64
