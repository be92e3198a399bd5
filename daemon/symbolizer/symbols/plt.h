// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "symbolizer/symbols/elf_symbols.h"

namespace pmc::symbols {

struct PltStub {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint32_t target =
      0;  ///< The name of the symbol that it jumps to, as an offset in the imports' strings.
  std::uint64_t resolver = 0;  ///< If that is 0, the address of the indirect function that picks the target.
};

inline constexpr std::array<std::string_view, 4> kPltSections{".plt", ".plt.sec", ".plt.got", ".iplt"};

/// Decodes each stub to the slot that it jumps through, and finds that slot's relocation. Unlike
/// counting entries, this holds for every linker's layout. For x86-64, i386 and arm64.
std::vector<PltStub> plt_stubs(const ElfFile& file, const std::optional<ElfSymbols>& imports);

}  // namespace pmc::symbols
