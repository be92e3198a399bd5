// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/go_functions.h"

#include <array>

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

GoHeader read_go_header(ReadBuffer& table, bool wide) {
  ByteCursor cursor(table.read(8, wide ? 64 : 32));
  const auto word = [&] { return cursor.take_word(wide); };
  return {word(), word(), word(), word(), word(), word(), word(), word()};
}

}  // namespace

void add_go_functions(const ElfFile& file, NamePool& pool, RangeSorter& functions) {
  const Section* section = file.section(".gopclntab");
  if (section == nullptr) section = file.section(".data.rel.ro.gopclntab");
  if (section == nullptr) return;
  const Bytes table = file.contents(*section);
  ReadBuffer index(table);
  const auto magic = index.get<std::uint32_t>(0);
  if (magic != kGo118Magic && magic != kGo120Magic) return;
  const GoHeader header = read_go_header(index, file.wide());
  // Where the start is left to a relocation, a guess could shift every name.
  if (header.text_start == 0) return;
  if (header.functions > kMostFunctions) throw BadFile(kTooManyFunctions);

  const Bytes names = table.slice(header.names_offset, header.units_offset - header.names_offset);
  const std::uint32_t first_name = pool.add_table(names);
  ReadBuffer details(table);
  for (std::uint64_t i = 0; i < header.functions; ++i) {
    // A function's entry point and the offset of its details, and then the next one's entry point.
    const auto [entry, detail, next] =
        index.get<std::array<std::uint32_t, 3>>(header.functions_offset + 8 * i);
    const auto name = details.get<std::uint32_t>(header.functions_offset + detail + sizeof entry);
    if (next < entry || name >= names.size()) throw BadFile("has a malformed Go function table");
    pool.keep(first_name + name);
    functions.add(header.text_start + entry, next - entry, first_name + name);
  }
}

}  // namespace pmc::symbols
