// SPDX-License-Identifier: GPL-2.0-or-later
// Machine code to text, by Capstone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/model/basics.h"
#include "code/instruction.h"

namespace pmc::symbolizer {

/// Loads the library, which cannot be done inside the sandbox. Linking it would slow every worker's start.
void load_capstone();

class Disassembler : NonCopyable {
 public:
  /// `machine` is an ELF header's. Throws Error for one that is neither x86 nor arm64.
  Disassembler(unsigned machine, code::Syntax syntax);
  ~Disassembler();

  /// The first instruction of `code`. If Capstone does not know it the text says so, and if its size
  /// is unknown too it takes up all of `code`.
  [[nodiscard]] code::DecodedInstruction decode(std::string_view code, std::uint64_t address) const;

 private:
  [[nodiscard]] std::optional<code::DecodedInstruction> by_capstone(std::string_view code,
                                                                    std::uint64_t address) const;

  std::size_t handle_ = 0;
  bool arm_;
  bool x86_64_;
};

}  // namespace pmc::symbolizer
