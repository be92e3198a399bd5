// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <optional>
#include <vector>

#include "symbolizer/elf/elf_file.h"

namespace pmc::symbols {

/// Reads a file's pointers as they would be if it were loaded at its link-time addresses. Some linkers leave
/// those of a position-independent file as zeros, with their values in relocations alone.
class LoadedWords {
 public:
  explicit LoadedWords(const ElfFile& file) : file_(&file) {}

  [[nodiscard]] std::uint64_t bytes() const { return file_->wide() ? 8 : 4; }
  /// Throws BadFile.
  std::uint64_t at(std::uint64_t address);

 private:
  using Relocation = std::pair<std::uint32_t, std::uint32_t>;  ///< An address, and the value there.
  void read_relocations();

  const ElfFile* file_;
  std::uint64_t window_address_ = 0;
  std::uint64_t window_bytes_ = 0;
  ReadBuffer window_{{}};
  std::optional<std::vector<Relocation>> relocations_;
};

}  // namespace pmc::symbols
