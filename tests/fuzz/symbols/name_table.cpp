// SPDX-License-Identifier: GPL-2.0-or-later
// Any bytes as the name table that a worker hands over.
#include "code/tables/name_table.h"

#include <cstdlib>

#include "base/text/name_length.h"

namespace {

using namespace pmc::symbols;

void look_up(const NameTable& table, std::uint64_t offset, std::uint64_t address) {
  const pmc::Function function = table.function_at(offset, address);
  const bool holds = offset - function.start < std::max<std::uint64_t>(function.size, 1);
  if (!holds || function.name.empty() || function.name.size() > pmc::text::kMaxNameLength) std::abort();
}

void read_table(const std::string& bytes) try {
  const NameTable table(Bytes(bytes), "module");
  if (table.unnamed_reason().size() > pmc::text::kMaxNameLength) std::abort();
  // The table's own words make the best addresses.
  pmc::ByteCursor words(std::string_view(bytes).substr(0, 256));
  while (!words.at_end()) {
    const auto word = words.take<std::uint64_t>();
    look_up(table, word, 0);
    look_up(table, word + 1, word + 1);
    look_up(table, 0, word + 1);
  }
} catch (const BadFile&) {
  // A clean refusal.
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  read_table(bytes);
  // Most changes spoil the sums of the trailer, so it is also tried under one that fits.
  const auto ranges = static_cast<std::uint32_t>(size / 2 / sizeof(SymbolRange));
  const NameTableTrailer trailer{static_cast<std::uint32_t>(size - ranges * sizeof(SymbolRange)), ranges};
  read_table(bytes.append(reinterpret_cast<const char*>(&trailer), sizeof trailer));
  return 0;
}
