// SPDX-License-Identifier: GPL-2.0-or-later
// A file's .eh_frame or .debug_frame, split by libdw into one program for each function.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "code/unwind/byte_reader.h"
#include "code/unwind/elf_headers.h"

namespace pmc::unwind {

/// What functions have in common: DWARF's CIE.
struct Prelude {
  Bytes program;
  uint64_t code_factor = 1;
  int64_t data_factor = 1;
  uint64_t return_column = 0;
  uint8_t address_encoding = 0;
  bool has_augmentation_size = false;
  bool is_signal_frame = false;
  bool only_frameless = false;  ///< Whatever has a frame, and a caller, is left to frame pointers.
  Machine machine = kThisMachine;
};

/// A stretch of code and the program that describes its frames: DWARF's FDE.
struct Described {
  uint64_t offset = 0;  ///< in the file
  const Prelude* prelude = nullptr;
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

  /// Sets Prelude::only_frameless for all that is listed afterwards.
  void keep_only_frameless() { only_frameless_ = true; }

  /// Appends the functions that lie in the code of `file`, skipping damaged entries. They point into
  /// this object. Throws Error if they become too many.
  void list(const ElfHeaders& file, std::vector<Described>& functions);

 private:
  const Prelude* prelude_at(const ElfHeaders& file, uint64_t offset);
  [[nodiscard]] std::optional<Described> decode(const ElfHeaders& file, const Prelude& prelude,
                                                Bytes entry) const;

  uint64_t size_;
  uint64_t address_;
  bool is_eh_frame_;
  bool only_frameless_ = false;
  std::vector<uint8_t> bytes_;
  std::map<uint64_t, std::optional<Prelude>> preludes_;
};

}  // namespace pmc::unwind
