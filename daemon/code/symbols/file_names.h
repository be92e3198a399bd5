// SPDX-License-Identifier: GPL-2.0-or-later
// Decides which function each byte of an ELF file's code belongs to.
#pragma once

#include <string>

#include "base/model/frame.h"
#include "code/elf/debug_files.h"
#include "code/tables/symbol_table.h"

namespace pmc::symbols {

/// Holds all that it needs, so the file may change or vanish afterwards.
class FileNames {
 public:
  /// `code` may be null if there is a debug file.
  FileNames(const ElfFile* code, const DebugFile& debug, std::string module_name);

  /// The function around a file offset, with `module` left 0. One without a name is called
  /// `module_name+0xSTART`, where START is its link-time address. `known_address` is as in code::Lookup.
  [[nodiscard]] Function function_at(std::uint64_t offset, std::uint64_t known_address = 0) const;

  [[nodiscard]] bool stripped() const { return stripped_; }
  /// Why some of its code may have no name, and the remedy.
  [[nodiscard]] const std::string& unnamed_reason() const { return unnamed_reason_; }
  [[nodiscard]] std::size_t memory() const { return table_.memory(); }

 private:
  std::string module_name_;
  Layout layout_;
  SymbolTable table_;
  bool stripped_ = true;
  std::string unnamed_reason_;
};

}  // namespace pmc::symbols
