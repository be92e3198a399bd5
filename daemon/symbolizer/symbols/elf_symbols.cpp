// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/symbols/elf_symbols.h"

#include <array>

#include "code/tables/symbol_table.h"

namespace pmc::symbols {
namespace {

void check_symbol_count(std::uint64_t count) {
  if (count > kMostFunctions) throw BadFile("has more than 32,000,000 symbols");
}

std::optional<ElfSymbols> symbols_in_section(const ElfFile& file, std::uint32_t type) {
  const Section* table = file.section_of_type(type);
  if (table == nullptr) return std::nullopt;
  if (table->link >= file.sections().size()) throw BadFile("has a symbol table without names");
  check_symbol_count(table->size / entry_size(file.wide(), ELF_T_SYM));
  return ElfSymbols{file.contents(*table), file.contents(file.sections()[table->link]), file.wide()};
}

/// The dynamic segment gives no count, but the hash tables imply one.
std::uint64_t count_dynamic_symbols(const ElfFile& file) {
  if (const std::uint64_t hash = file.dynamic_value(DT_HASH))
    return file.loaded_at(hash).get<std::uint32_t>(4);
  const std::uint64_t gnu_hash = file.dynamic_value(DT_GNU_HASH);
  if (gnu_hash == 0) return 0;
  ReadBuffer table(file.loaded_at(gnu_hash));
  const auto [buckets, first_hashed, bloom_words] = table.get<std::array<std::uint32_t, 3>>(0);
  if (buckets > kMostFunctions) throw BadFile("has a malformed hash table");
  const std::uint64_t first_bucket = 16 + std::uint64_t{bloom_words} * (file.wide() ? 8 : 4);
  // The chains follow the buckets.
  const auto word = [&](std::uint64_t index) { return table.get<std::uint32_t>(first_bucket + 4 * index); };
  std::uint64_t last = 0;
  for (std::uint64_t i = 0; i < buckets; ++i) last = std::max<std::uint64_t>(last, word(i));
  if (last < first_hashed) return first_hashed;
  while (last < kMostFunctions && (word(buckets + last - first_hashed) & 1U) == 0) ++last;
  return last + 1;
}

}  // namespace

GElf_Sym ElfSymbols::at(std::uint64_t index) const {
  const std::size_t size = entry_size(wide, ELF_T_SYM);
  GElf_Sym found{};
  ElfSymbols{.entries = entries.slice(index * size, size), .wide = wide}.each(
      [&](const GElf_Sym& symbol) { found = symbol; });
  return found;
}

std::optional<ElfSymbols> full_symbols(const ElfFile& file) {
  return symbols_in_section(file, SHT_SYMTAB);
}

std::optional<ElfSymbols> dynamic_symbols(const ElfFile& file) {
  try {
    if (auto table = symbols_in_section(file, SHT_DYNSYM)) return table;
  } catch (const BadFile&) {
    // The dynamic linker needs no section header.
  }
  const std::uint64_t entries = file.dynamic_value(DT_SYMTAB);
  if (entries == 0) return std::nullopt;
  ElfSymbols table{.wide = file.wide(), .has_sections = false};
  const std::uint64_t count = count_dynamic_symbols(file);
  check_symbol_count(count);
  table.entries = file.loaded_at(entries).slice(0, count * entry_size(file.wide(), ELF_T_SYM));
  table.strings = file.loaded_at(file.dynamic_value(DT_STRTAB)).slice(0, file.dynamic_value(DT_STRSZ));
  return table;
}

}  // namespace pmc::symbols
