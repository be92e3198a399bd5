// SPDX-License-Identifier: GPL-2.0-or-later
// Any bytes as an ELF file: headers, notes, symbols, unwind data, PLT, Go's table, packed sections and an
// index of split units. Or as a zip file.
#include <cstdlib>

#include "code/tables/name_table.h"
#include "symbolizer/elf/archive.h"
#include "symbolizer/elf/identity.h"
#include "symbolizer/lines/dwarf_package.h"
#include "symbolizer/symbols/file_names.h"

constexpr std::uint64_t kUnitOfSeed = 0x8478fbf534b87cf;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pmc::symbols;
  Bytes table;
  try {
    const Bytes bytes(std::string(reinterpret_cast<const char*>(data), size));
    for (const ArchiveMember& member : mappable_members(bytes)) {
      if (member.offset >= size) std::abort();
    }
    const ElfFile file(bytes);
    pmc::lines::extract_split_unit(file, kUnitOfSeed);
    if (identity_of(file).empty() || file.debug_link().name.size() > size) std::abort();
    table = make_name_table(&file, nullptr, "", no_work_file);
  } catch (const BadFile&) {
    return 0;  // A clean refusal.
  }
  // Whatever the file, the table that was made of it must be accepted.
  const NameTable names(table, "module");
  for (std::uint64_t offset = 0; offset < size; offset += 16) {
    const pmc::Function function = names.function_at(offset);
    const bool holds = offset - function.start < std::max<std::uint64_t>(function.size, 1);
    if (function.name.empty() || !holds) std::abort();
  }
  return 0;
}
