// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/go_functions.h"

namespace pmc::symbols {
namespace {

constexpr std::uint32_t kGo118Magic = 0xfffffff0;
constexpr std::uint32_t kGo120Magic = 0xfffffff1;

/// The words that follow the table's first eight bytes. Offsets count from the table's start.
struct GoHeader {
  std::uint64_t functions = 0;
  std::uint64_t files = 0;
  std::uint64_t text_start = 0;
  std::uint64_t names_offset = 0;
  std::uint64_t units_offset = 0;
  std::uint64_t files_offset = 0;
  std::uint64_t values_offset = 0;
  std::uint64_t functions_offset = 0;
};

GoHeader take_go_header(Cursor& cursor, bool wide) {
  const auto word = [&] { return cursor.take_word(wide); };
  cursor.seek(8);
  return {word(), word(), word(), word(), word(), word(), word(), word()};
}

}  // namespace

std::vector<SymbolRange> go_functions(const ElfFile& file, Scratch& pool) {
  const Section* section = file.section(".gopclntab");
  if (section == nullptr) section = file.section(".data.rel.ro.gopclntab");
  if (section == nullptr) return {};
  const Bytes table = file.contents(*section);
  Cursor index(table);
  const auto magic = index.take<std::uint32_t>();
  if (magic != kGo118Magic && magic != kGo120Magic) return {};
  const GoHeader header = take_go_header(index, file.wide());
  // Where the start is left to a relocation, a guess could shift every name.
  if (header.text_start == 0) return {};
  if (header.functions > kMostFunctions) throw BadFile("has more than 2,000,000 functions");

  const Bytes names = table.slice(header.names_offset, header.units_offset - header.names_offset);
  const std::uint64_t first_name = pool.size();
  pool.append(names);
  add_name(pool, "");

  std::vector<SymbolRange> functions;
  Cursor details(table);
  index.seek(header.functions_offset);
  auto entry = index.take<std::uint32_t>();
  for (std::uint64_t i = 0; i < header.functions; ++i) {
    details.seek(header.functions_offset + index.take<std::uint32_t>() + sizeof entry);
    const auto name = details.take<std::uint32_t>();
    const auto next = index.take<std::uint32_t>();
    if (next < entry || name >= names.size()) throw BadFile("has a malformed Go function table");
    add_extent(functions, header.text_start + entry, next - entry, first_name + name);
    entry = next;
  }
  return functions;
}

}  // namespace pmc::symbols
