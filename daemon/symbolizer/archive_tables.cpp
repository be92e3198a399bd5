// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/archive_tables.h"

#include <elf.h>

#include "code/tables/name_table.h"
#include "symbolizer/cfi/compile.h"
#include "symbolizer/cfi/table_builder.h"
#include "symbolizer/symbols/file_names.h"

namespace pmc::symbolizer {

using symbols::Bytes;
using symbols::SymbolRange;

Bytes archive_name_table(std::span<const symbols::ArchiveMember> members, std::uint64_t archive_size,
                         const symbols::WorkFile& work_file) {
  constexpr std::string_view kReason = "its libraries are stripped; pack builds that keep their symbols";
  std::vector<Bytes> tables;
  for (const auto& member : members)
    tables.push_back(symbols::make_name_table(&member.file, nullptr, "", work_file));
  const auto trailer_of = [](const Bytes& table) {
    return table.get<symbols::NameTableTrailer>(table.size() - sizeof(symbols::NameTableTrailer));
  };
  symbols::Scratch all(work_file);
  for (const Bytes& table : tables)
    table.slice(0, trailer_of(table).pool_size).each_piece([&](std::string_view piece) {
      all.append(piece);
    });
  if (all.size() >= symbols::kSharedBit) throw symbols::BadFile("has 1 GiB of names");

  symbols::NameTableTrailer trailer{
      .pool_size = static_cast<std::uint32_t>(all.size()), .segment_count = 1, .reason_size = kReason.size()};
  std::uint32_t pool_start = 0;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const symbols::NameTableTrailer own = trailer_of(tables[i]);
    symbols::ReadBuffer ranges(tables[i]);
    for (std::uint64_t index = 0; index < own.range_count; ++index) {
      auto range = ranges.get<SymbolRange>(own.pool_size + index * sizeof(SymbolRange));
      const auto code = members[i].file.code_from(range.start);
      if (!code) continue;
      range.start = members[i].offset + code->offset;
      if (range.name != SymbolRange::kNameless) range.name += pool_start;
      symbols::append_value(all, range);
      ++trailer.range_count;
    }
    pool_start += own.pool_size;
  }
  symbols::append_value(all, symbols::Segment{PT_LOAD, PF_R | PF_X, 0, 0, archive_size});
  all.append(kReason);
  symbols::append_value(all, trailer);
  return std::move(all).finish();
}

std::optional<unwind::Table> archive_unwind_table(std::span<const symbols::ArchiveMember> members) {
  unwind::TableBuilder all;
  for (const auto& member : members) {
    const std::optional<unwind::Table> table = unwind::compile(member.file);
    if (!table) continue;
    table->each_row([&](std::uint64_t begin, std::uint64_t end, const pmcs_unwind_rule& rule) {
      all.add(member.offset + begin, member.offset + end, rule);
    });
  }
  return all.finish();
}

}  // namespace pmc::symbolizer
