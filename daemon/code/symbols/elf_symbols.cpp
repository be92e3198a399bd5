// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/elf_symbols.h"

#include <elf.h>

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
  Cursor cursor(file.loaded_at(gnu_hash));
  const std::uint64_t buckets = cursor.take<std::uint32_t>();
  const std::uint64_t first_hashed = cursor.take<std::uint32_t>();
  const std::uint64_t bloom_words = cursor.take<std::uint32_t>();
  constexpr std::uint64_t kMost = kLargestSymbolTable / sizeof(Elf64_Sym);
  if (buckets > kMost) throw BadFile("has a malformed hash table");
  cursor.seek(16 + bloom_words * (file.wide() ? 8 : 4));
  std::uint64_t last = 0;
  for (std::uint64_t i = 0; i < buckets; ++i)
    last = std::max<std::uint64_t>(last, cursor.take<std::uint32_t>());
  if (last < first_hashed) return first_hashed;
  cursor.seek(cursor.position() + (last - first_hashed) * 4);
  while (last < kMost && (cursor.take<std::uint32_t>() & 1U) == 0) ++last;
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

ElfSymbol ElfSymbols::take(Cursor& cursor) const {
  return wide ? widen(cursor.take<Elf64_Sym>()) : widen(cursor.take<Elf32_Sym>());
}

ElfSymbol ElfSymbols::at(std::uint64_t index) const {
  Cursor cursor(entries.slice(index * entry_size(), entry_size()));
  return take(cursor);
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
