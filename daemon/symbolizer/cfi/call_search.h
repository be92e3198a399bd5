// SPDX-License-Identifier: GPL-2.0-or-later
// One pass over a file's code, by patterns of bytes. It finds every call, and some things that are none.
#pragma once

#include <functional>

#include "code/unwind/call_sites.h"
#include "symbolizer/elf/elf_file.h"

namespace pmc::unwind {

/// The file's code, in ascending order: its sections if it has them, and else its segments.
std::vector<symbols::FileRange> code_ranges(const symbols::ElfFile& file);

struct CodeSearch {
  CallSites calls;
  /// Where glibc has the code to which the function of a makecontext() returns, on x86.
  std::optional<std::uint64_t> context_start;
};
CodeSearch search_code(const symbols::ElfFile& file);

/// Tells the offsets of the last byte and of the target of each direct x86 call in a range.
void each_direct_call(const symbols::Bytes& file, const symbols::FileRange& code,
                      const std::function<void(std::uint64_t last_byte, std::uint64_t target)>& use);

}  // namespace pmc::unwind
