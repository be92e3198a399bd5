// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/late_names.h"

#include <elf.h>

#include <charconv>

#include "code/elf/build.h"
#include "code/symbols/demangle.h"
#include "code/symbols/elf_functions.h"

namespace pmc::symbols {
namespace {

/// A debug file does not tell where its code lay in the original. But a nameless function with a
/// size was stored under its link-time address, which does.
std::optional<std::uint64_t> address_from_name(const Function& stored, std::uint64_t offset) {
  const std::size_t digits = stored.name.rfind("+0x");
  if (stored.size == 0 || digits == std::string::npos) return std::nullopt;
  std::uint64_t start = 0;
  const char* end = stored.name.data() + stored.name.size();
  if (std::from_chars(stored.name.data() + digits + 3, end, start, 16).ptr != end) return std::nullopt;
  return start + (offset - stored.start);
}

}  // namespace

struct LateNames::Source {
  std::optional<Layout> layout;
  SymbolTable table;
};

LateNames::LateNames(std::vector<std::string> debug_dirs) : debug_dirs_(std::move(debug_dirs)) {}
LateNames::~LateNames() = default;

const LateNames::Source& LateNames::source_of(const Module& module) {
  std::unique_ptr<Source>& source = sources_[{module.identity, module.path}];
  if (source) return *source;
  source = std::make_unique<Source>();
  const Build build = find_build(module, debug_dirs_);
  const ElfFile* code = build.code ? &*build.code : nullptr;
  const ElfFile* debug = build.debug.file ? &*build.debug.file : nullptr;
  if (code != nullptr) source->layout = code->layout();
  if (debug != nullptr || (code != nullptr && code->section_of_type(SHT_SYMTAB) != nullptr)) {
    source->table = read_functions(code, debug).table;
  }
  return *source;
}

std::optional<Function> LateNames::name(const Module& module, const Function& stored, std::uint64_t offset) {
  if (module.kind != ModuleKind::file) return std::nullopt;
  const Source& source = source_of(module);
  if (source.table.empty()) return std::nullopt;
  const auto address = source.layout ? source.layout->address_of(offset) : address_from_name(stored, offset);
  const SymbolRange* extent = address ? source.table.find(*address) : nullptr;
  if (extent == nullptr) return std::nullopt;
  std::string name = demangle(source.table.name_of(*extent));
  if (name.empty()) return std::nullopt;
  return Function{stored.module, offset - (*address - extent->start), extent->size, std::move(name)};
}

}  // namespace pmc::symbols
