// SPDX-License-Identifier: GPL-2.0-or-later
// Machine code as text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace pmc::code {

enum class Syntax : std::uint8_t { att, intel };

struct DecodedInstruction {
  std::size_t size = 0;
  std::string text;
  std::optional<std::uint64_t> target;  ///< Of a direct jump or call.
};

}  // namespace pmc::code
