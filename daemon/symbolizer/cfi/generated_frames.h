// SPDX-License-Identifier: GPL-2.0-or-later
// Rules for generated code through which frame pointers do not lead.
#pragma once

#include <vector>

#include "code/jit/jit_piece.h"

namespace pmc::unwind {

/// A trampoline is no longer than this.
inline constexpr uint64_t kLongestTrampoline = 32;

// Both give nothing for code that makes a frame record, and otherwise rules that ascend from its start.

/// From the instructions, if they make a call.
std::vector<code::JitRule> rules_of_trampoline(std::string_view code);
/// From the .eh_frame in a jitdump's unwinding record.
std::vector<code::JitRule> rules_of_jitdump_record(std::string_view eh_frame, uint64_t code_size);

/// The rules of a page that holds nothing but copies of one trampoline.
code::Trampolines trampolines_in(std::string_view page);

}  // namespace pmc::unwind
