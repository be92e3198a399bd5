// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/elf_symbols.h"

#include <elf.h>

#include <array>

namespace pmc::symbols {
namespace {

constexpr std::uint64_t kLargestSymbolTable = 256U << 20U;

std::optional<ElfSymbols> symbols_in_section(const ElfFile& file, std::uint32_t type) {
  const Section* table = file.section_of_type(type);
  if (table == nullptr) return std::nullopt;
  if (table->link >= file.sections().size()) throw BadFile("has a symbol table without names");
  if (table->size > kLargestSymbolTable) throw BadFile("has a symbol table of more than 256 MiB");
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
  constexpr std::uint64_t kMost = kLargestSymbolTable / sizeof(Elf64_Sym);
  if (buckets > kMost) throw BadFile("has a malformed hash table");
  const std::uint64_t first_bucket = 16 + std::uint64_t{bloom_words} * (file.wide() ? 8 : 4);
  // The chains follow the buckets.
  const auto word = [&](std::uint64_t index) { return table.get<std::uint32_t>(first_bucket + 4 * index); };
  std::uint64_t last = 0;
  for (std::uint64_t i = 0; i < buckets; ++i) last = std::max<std::uint64_t>(last, word(i));
  if (last < first_hashed) return first_hashed;
  while (last < kMost && (word(buckets + last - first_hashed) & 1U) == 0) ++last;
  return last + 1;
}

template <typename Raw>
ElfSymbol widen(const Raw& raw) {
  return {raw.st_value,
          raw.st_size,
          raw.st_name,
          raw.st_shndx,
          static_cast<std::uint8_t>(ELF64_ST_TYPE(raw.st_info)),
          static_cast<std::uint8_t>(ELF64_ST_BIND(raw.st_info))};
}

}  // namespace

std::uint64_t ElfSymbols::entry_size() const {
  return wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

ElfSymbol ElfSymbols::take(ByteCursor cursor) const {
  return wide ? widen(cursor.take<Elf64_Sym>()) : widen(cursor.take<Elf32_Sym>());
}

ElfSymbol ElfSymbols::at(std::uint64_t index) const {
  return take(ByteCursor(entries.text(index * entry_size(), entry_size())));
}

std::optional<ElfSymbols> full_symbols(const ElfFile& file) {
  return symbols_in_section(file, SHT_SYMTAB);
}

std::optional<ElfSymbols> dynamic_symbols(const ElfFile& file) {
  if (!file.sections().empty()) return symbols_in_section(file, SHT_DYNSYM);
  const std::uint64_t entries = file.dynamic_value(DT_SYMTAB);
  if (entries == 0) return std::nullopt;
  ElfSymbols table{.wide = file.wide()};
  const std::uint64_t size = count_dynamic_symbols(file) * table.entry_size();
  if (size > kLargestSymbolTable) throw BadFile("has a symbol table of more than 256 MiB");
  table.entries = file.loaded_at(entries).slice(0, size);
  table.strings = file.loaded_at(file.dynamic_value(DT_STRTAB)).slice(0, file.dynamic_value(DT_STRSZ));
  return table;
}

}  // namespace pmc::symbols
