// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstddef>
#include <string_view>

namespace pmc::symbolizer {

/// x86-64's extensions go where an instruction's size follows from its encoding: behind a VEX or EVEX prefix,
/// into the three-byte maps, or into a few groups. This is 0 unless `code` starts with such an instruction,
/// whole.
std::size_t x86_size_by_encoding(std::string_view code);

}  // namespace pmc::symbolizer
