// SPDX-License-Identifier: GPL-2.0-or-later
// The symbol tables of an ELF file, as they stand in it.
#pragma once

#include <cstdint>
#include <optional>

#include "code/elf/elf_file.h"

namespace pmc::symbols {

struct ElfSymbol {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint32_t name = 0;  ///< Its offset in the table's strings.
  std::uint16_t section = 0;
  std::uint8_t type = 0;
  std::uint8_t binding = 0;
};

struct ElfSymbols {
  Bytes entries;
  Bytes strings;
  bool wide = true;

  [[nodiscard]] std::uint64_t entry_size() const;
  [[nodiscard]] ElfSymbol take(ByteCursor cursor) const;
  [[nodiscard]] ElfSymbol at(std::uint64_t index) const;
};

/// .symtab, which stripping removes.
std::optional<ElfSymbols> full_symbols(const ElfFile& file);
/// What the dynamic linker sees, found even without section headers.
std::optional<ElfSymbols> dynamic_symbols(const ElfFile& file);

}  // namespace pmc::symbols
