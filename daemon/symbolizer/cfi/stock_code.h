// SPDX-License-Identifier: GPL-2.0-or-later
// Frame programs for code that toolchains add to every file, but often do not describe: the entry point,
// _init, _fini and the PLT; and for arm64's vdso. Each is recognised by its instructions.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "base/model/basics.h"
#include "symbolizer/cfi/compile.h"
#include "symbolizer/cfi/frame_section.h"

namespace pmc::unwind {

class StockCode : NonCopyable {
 public:
  StockCode(const symbols::ElfFile& file, Origin origin);

  /// They point into this object, and hold only where the file itself describes nothing.
  [[nodiscard]] const std::vector<Fde>& functions() const { return functions_; }

 private:
  void add_x86();
  void add_entry_point();
  void add_initializer(std::string_view section);
  void add_stubs(std::string_view section);

  void add_arm64(Origin origin);
  void add_traced(symbols::FileRange code);
  void add_vdso(const symbols::FileRange& text);

  [[nodiscard]] std::optional<symbols::FileRange> code_of_section(std::string_view name) const;
  void add(const symbols::FileRange& code, const Cie& cie, std::vector<uint8_t> program);

  const symbols::ElfFile& file_;
  std::deque<std::vector<uint8_t>> programs_;
  std::vector<Fde> functions_;
};

}  // namespace pmc::unwind
