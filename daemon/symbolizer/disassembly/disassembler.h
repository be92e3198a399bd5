// SPDX-License-Identifier: GPL-2.0-or-later
// Machine code to text, by binutils' libopcodes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "base/model/basics.h"
#include "code/instruction.h"

namespace pmc::symbolizer {

/// Loads the libraries, which cannot be done inside the sandbox. Linking them would slow every worker's
/// start.
void load_disassemblers();

class Disassembler : NonCopyable {
 public:
  /// `machine` is an ELF header's. Throws Error if no library knows it.
  Disassembler(unsigned machine, code::Syntax syntax);
  ~Disassembler();

  /// The first instruction of `code`. If the library does not know it, the text says so. It then takes as
  /// many bytes as its encoding calls for, or else one.
  [[nodiscard]] code::DecodedInstruction decode(std::string_view code, std::uint64_t address) const;

 private:
  struct Library;
  [[nodiscard]] std::optional<code::DecodedInstruction> by_library(std::string_view code,
                                                                   std::uint64_t address) const;
  [[nodiscard]] std::size_t size_after_rex2(std::string_view code) const;

  const unsigned machine_;
  std::unique_ptr<Library> library_;
};

}  // namespace pmc::symbolizer
