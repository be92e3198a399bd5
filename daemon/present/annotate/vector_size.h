// SPDX-License-Identifier: GPL-2.0-or-later
// Capstone 4 lacks many AVX-512 instructions, of which the C library's hottest functions are made.
// Their size at least follows from their encoding, so decoding can go on after them.
#pragma once

#include <cstddef>
#include <string_view>

namespace pmc::present {

/// The size of the x86-64 instruction that `code` starts with, if it has a VEX or EVEX prefix and is
/// whole. Otherwise 0.
std::size_t vector_instruction_size(std::string_view code);

}  // namespace pmc::present
