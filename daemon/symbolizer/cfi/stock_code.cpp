// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/cfi/stock_code.h"

#include <algorithm>

namespace pmc::unwind {

StockCode::StockCode(const symbols::ElfFile& file, Origin origin) : file_(file) {
  if (file.machine() == kArm64.elf_machine) {
    add_arm64(origin);
  } else {
    add_x86();
  }
}

std::optional<symbols::FileRange> StockCode::code_of_section(std::string_view name) const {
  const symbols::Section* section = file_.section(name);
  auto code = section ? file_.code_from(section->address) : std::nullopt;
  if (code) code->size = std::min<uint64_t>({code->size, section->size, UINT32_MAX});
  return code;
}

void StockCode::add(const symbols::FileRange& code, const Cie& cie, std::vector<uint8_t> program) {
  const std::vector<uint8_t>& kept = programs_.emplace_back(std::move(program));
  functions_.push_back(
      {code.offset, &cie, kept.data(), static_cast<uint32_t>(kept.size()), static_cast<uint32_t>(code.size)});
}

}  // namespace pmc::unwind
