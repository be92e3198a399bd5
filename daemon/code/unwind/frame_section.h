// SPDX-License-Identifier: GPL-2.0-or-later
// A file's .eh_frame or .debug_frame, held in memory while its programs are run.
#pragma once

#include <memory>
#include <vector>

#include "code/unwind/cfi_reader.h"
#include "code/unwind/elf_headers.h"

namespace pmc::unwind {

/// A frame description entry: a stretch of code, and the program that describes its frames.
struct Fde {
  uint64_t offset = 0;  ///< in the file
  const Cie* cie = nullptr;
  const uint8_t* program = nullptr;
  uint32_t program_size = 0;
  uint32_t size = 0;
};

class FrameSection {
 public:
  /// Both give null if the file has no such section, and throw Error if it is cut short or too large.
  static std::unique_ptr<FrameSection> read_eh_frame(const ElfHeaders& file);
  static std::unique_ptr<FrameSection> read_debug_frame(const ElfHeaders& file);

  FrameSection(uint64_t size, uint64_t address, bool is_eh_frame);

  /// Sets Cie::only_frameless for all that is listed afterwards.
  void keep_only_frameless() { only_frameless_ = true; }

  /// Appends the functions that lie in the code of `file`, skipping damaged entries. They point into
  /// this object. Call it once. Throws Error if they become too many.
  void list(const ElfHeaders& file, std::vector<Fde>& functions);

 private:
  uint64_t address_;
  bool is_eh_frame_;
  bool only_frameless_ = false;
  std::vector<uint8_t> bytes_;
  std::optional<CfiReader> reader_;
};

}  // namespace pmc::unwind
