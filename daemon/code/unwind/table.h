// SPDX-License-Identifier: GPL-2.0-or-later
// One file's unwind table, and how it is compiled. docs/internals/unwinding.md has the format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

struct pmcs_unwind_header;

namespace pmc::unwind {

struct Machine;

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

/// Compiles an ELF file's .eh_frame and .debug_frame, and the .debug_frame of its debug file if one
/// is given. Returns nothing for a file that only frame pointers can unwind: 32-bit, x86 Go, or
/// without frame information. Throws Error if the file is not ELF, is damaged or passes the limits;
/// frame pointers are then the best that is left. Reads with pread only, and keeps no descriptor.
std::optional<Table> compile(int fd, int debug_fd = -1);
/// The same for a file of another machine, whose table no walk here can use.
std::optional<Table> compile_for(const Machine& machine, int fd, int debug_fd = -1);

/// The table of the running kernel's 64-bit vdso, by offset from the start of its mapping.
std::optional<Table> compile_vdso();

}  // namespace pmc::unwind
