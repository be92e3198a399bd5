// SPDX-License-Identifier: GPL-2.0-or-later
// Rules for the code between a file's frame description entries.
#pragma once

#include <optional>

#include "symbolizer/cfi/table_builder.h"
#include "symbolizer/elf/elf_file.h"

namespace pmc::unwind {

class UndescribedCode {
 public:
  UndescribedCode(const symbols::ElfFile& file, const Machine& machine);

  /// Adds rules for the code that lies between what the table covers and the file offset `end`.
  void add_until(uint64_t end, TableBuilder& table);

 private:
  void add_gap(uint64_t begin, uint64_t end, TableBuilder& table);
  void add_piece(uint64_t begin, std::string_view bytes, TableBuilder& table);
  const std::vector<uint64_t>& entries();

  const symbols::ElfFile& file_;
  const Machine machine_;
  symbols::ReadBuffer bytes_;
  std::vector<symbols::FileRange> ranges_;
  size_t next_range_ = 0;
  uint64_t done_ = 0;
  uint64_t traced_bytes_ = 0;
  std::vector<uint64_t> stub_sections_;           ///< Where each begins.
  std::optional<std::vector<uint64_t>> entries_;  ///< The offsets of the functions that have symbols, sorted.
};

}  // namespace pmc::unwind
