// SPDX-License-Identifier: GPL-2.0-or-later
// The symbol tables of an ELF file, as they stand in it.
#pragma once

#include <cstdint>
#include <optional>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/libelf.h"

namespace pmc::symbols {

struct ElfSymbols {
  Bytes entries;
  Bytes strings;
  bool wide = true;
  bool has_sections = true;  ///< If not, the numbers of the symbols' sections mean nothing.

  /// Calls `use(const GElf_Sym&)` on each, but for blank ones in the holes of a sparse file.
  template <typename Use>
  void each(Use use) const {
    each_table_piece(entries, wide, ELF_T_SYM, [&](Elf_Data* data, int count) {
      GElf_Sym symbol;
      for (int i = 0; i < count && gelf_getsym(data, i, &symbol) != nullptr; ++i) use(symbol);
    });
  }
  [[nodiscard]] GElf_Sym at(std::uint64_t index) const;
};

/// .symtab, which stripping removes.
std::optional<ElfSymbols> full_symbols(const ElfFile& file);
/// What the dynamic linker sees, found even without section headers.
std::optional<ElfSymbols> dynamic_symbols(const ElfFile& file);

}  // namespace pmc::symbols
