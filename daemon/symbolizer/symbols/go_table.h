// SPDX-License-Identifier: GPL-2.0-or-later
// The table of functions that Go's runtime keeps even in a stripped program, in each form since Go 1.2.
#pragma once

#include <functional>
#include <optional>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/loaded_words.h"

namespace pmc::symbols {

/// All members may throw BadFile.
class GoTable {
 public:
  struct Function {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::uint32_t name = 0;         ///< In names().
    std::uint32_t frame_sizes = 0;  ///< For each_frame_size().
  };

  /// Nothing for a program of another language, or if it cannot be told where its code begins.
  static std::optional<GoTable> of(const ElfFile& file);

  [[nodiscard]] std::uint64_t size() const { return count_; }
  /// They ascend by address.
  Function at(std::uint64_t index);
  [[nodiscard]] const Bytes& names() const { return names_; }
  /// Valid until the next call. A very long name is cut.
  std::string_view name_of(const Function& function);

  /// Tells, for each stretch of the function's bytes, how far it has moved the stack pointer there.
  void each_frame_size(
      const Function& function,
      const std::function<void(std::uint64_t begin, std::uint64_t end, std::int32_t size)>& use);

 private:
  GoTable(const ElfFile& file, std::uint64_t address);
  std::uint64_t entry_at(std::uint64_t index);
  [[nodiscard]] std::uint64_t find_text_start(const ElfFile& file);

  LoadedWords words_;
  std::uint64_t address_;
  Bytes table_;
  std::uint32_t magic_;
  std::uint64_t field_bytes_;  ///< Of an entry point, and of the offset of a function's details.
  std::uint8_t instruction_bytes_;
  std::uint64_t count_ = 0;
  std::uint64_t text_start_ = 0;
  std::uint64_t index_at_ = 0;
  std::uint64_t details_at_ = 0;
  std::uint64_t values_at_ = 0;
  Bytes names_;
  ReadBuffer index_;
  ReadBuffer details_;
  ReadBuffer values_;
  ReadBuffer name_bytes_{{}};
};

}  // namespace pmc::symbols
