// SPDX-License-Identifier: GPL-2.0-or-later
// Where things are in an ELF file. libelf sizes its allocations by fields of the file, which its owner
// can change after any check of ours; so the few headers that are needed are read here, once.
#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "code/unwind/machine.h"

namespace pmc::unwind {

/// Bytes of the file that are loaded at an address.
struct LoadedRange {
  uint64_t address = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
};

class ElfHeaders {
 public:
  /// Borrows the descriptor. Throws Error if the file is not ELF or is cut short.
  explicit ElfHeaders(int fd, const Machine& machine = kThisMachine);

  /// 64-bit and for that machine. Otherwise the file seems to have no segments and no sections.
  [[nodiscard]] bool suits_machine() const;
  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }

  /// Null unless the section exists and has bytes in the file.
  [[nodiscard]] const Elf64_Shdr* section(std::string_view name) const;
  [[nodiscard]] const Elf64_Phdr* segment(uint32_t type) const;
  /// From the address to the end of the loaded segment that holds it, which must have these PF_ flags.
  [[nodiscard]] std::optional<LoadedRange> loaded_from(uint64_t address, uint32_t flags) const;

  /// Throws Error unless all the bytes are there.
  void read(uint64_t offset, void* to, size_t size) const;

 private:
  void read_segments();
  void read_sections();

  int fd_;
  Machine machine_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  std::string section_names_;
};

}  // namespace pmc::unwind
