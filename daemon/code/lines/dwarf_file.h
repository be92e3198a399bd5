// SPDX-License-Identifier: GPL-2.0-or-later
// Opens an ELF file's DWARF with libdw.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string>

#include "code/elf/elf_file.h"

namespace pmc::lines {

bool has_dwarf(const symbols::ElfFile& file);

class DwarfFile {
 public:
  /// Throws symbols::BadFile.
  explicit DwarfFile(symbols::ElfFile file);
  DwarfFile(const DwarfFile&) = delete;
  DwarfFile& operator=(const DwarfFile&) = delete;
  ~DwarfFile() = default;

  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }

 private:
  // Each reads from those before it.
  symbols::ElfFile file_;
  std::string image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace pmc::lines
