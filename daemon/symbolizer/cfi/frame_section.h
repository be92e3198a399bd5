// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <vector>

#include "symbolizer/cfi/cfi_reader.h"

namespace pmc::unwind {

/// A frame description entry: a stretch of code, and the program that describes its frames.
struct Fde {
  uint64_t offset = 0;  ///< in the file
  const Cie* cie = nullptr;
  const uint8_t* program = nullptr;
  uint32_t program_size = 0;
  uint32_t size = 0;
};

/// The programs of a file's .eh_frame or .debug_frame, held in memory while they are run.
class FrameSection {
 public:
  /// Appends the functions that lie in the code of `file`, skipping damaged entries. They point into
  /// this object. Call it once. Throws Error if the section is cut short or passes a limit.
  void list(const CfiSection& section, const Cie& defaults, const symbols::ElfFile& file,
            std::vector<Fde>& functions);

 private:
  std::vector<uint8_t> programs_;
  std::optional<CfiReader> reader_;
};

}  // namespace pmc::unwind
