// SPDX-License-Identifier: GPL-2.0-or-later
// One file's unwind table, and how it is compiled. docs/internals/unwinding.md has the format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "code/unwind/machine.h"

namespace pmc::symbols {
class ElfFile;
}

namespace pmc::unwind {

/// Says, for each file offset of code, how to find the caller. Immutable, so threads may share it.
class Table {
 public:
  /// Throws Error unless the words are a valid table.
  explicit Table(std::vector<uint32_t> words);

  /// What PMCS_IOC_ADD_TABLE takes. Its size is also the memory that the table holds.
  [[nodiscard]] std::span<const std::byte> bytes() const { return std::as_bytes(std::span(words_)); }
  [[nodiscard]] const pmcs_unwind_header* header() const;

 private:
  std::vector<uint32_t> words_;
};

enum class Origin : uint8_t { file, vdso };

/// Compiles an ELF file's .eh_frame and .debug_frame, and the .debug_frame of its debug file if one
/// is given. Returns nothing for a file that only frame pointers can unwind: 32-bit, x86 Go, or
/// without frame information. Throws Error if the file is damaged or passes the limits; frame
/// pointers are then the best that is left. No walk here can use a table for another machine.
std::optional<Table> compile(const symbols::ElfFile& file, const symbols::ElfFile* debug = nullptr,
                             Origin origin = Origin::file, const Machine& machine = kThisMachine);

}  // namespace pmc::unwind
