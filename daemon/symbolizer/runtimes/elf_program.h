// SPDX-License-Identifier: GPL-2.0-or-later
// An ELF file, as a runtime looks at it to recognise itself.
#pragma once

#include <map>

#include "code/runtimes/runtime.h"
#include "symbolizer/elf/elf_file.h"

namespace pmc::symbolizer {

/// All members may throw BadFile.
class ElfProgram final : public runtimes::Program {
 public:
  explicit ElfProgram(const symbols::ElfFile& file);

  std::optional<runtimes::Span> symbol(std::string_view name) override;
  bool links_to(std::string_view name) override { return find_string(name) != std::string::npos; }
  std::string bytes(std::uint64_t address, std::size_t count) override;
  std::vector<runtimes::Span> parts_of(runtimes::Span function) override;

  /// The runtime that it holds, or null.
  const runtimes::Runtime* runtime();

 private:
  [[nodiscard]] std::size_t find_string(std::string_view name, std::size_t from = 0) const;

  const symbols::ElfFile& file_;
  std::string strings_;
  std::optional<std::map<std::uint64_t, runtimes::Span>> exports_;  ///< By the offsets of their names.
};

}  // namespace pmc::symbolizer
