// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/file_names.h"

#include <fmt/core.h>

#include "code/elf/scratch.h"

namespace pmc::symbols {
namespace {

std::string explain_missing_names(const ElfFile& code, const DebugFile& debug,
                                  const ElfFunctions& functions) {
  if (functions.problem == kNoRoomForScratch) {
    return "the file " + functions.problem + "; free some in /var/tmp, or set TMPDIR";
  }
  if (!functions.problem.empty()) return "the file " + functions.problem + "; reinstall or rebuild it";
  if (!functions.stripped) return "no symbol covers this code; give assembly functions a .type and a .size";
  if (!debug.refused.empty()) {
    return "it is stripped, and " + debug.refused +
           " is not from this build; install the matching debug file";
  }
  if (code.build_id().empty() && code.section(".gnu_debuglink") == nullptr) {
    return "it is stripped and has no build ID or debug link; run a build that keeps its symbols";
  }
  return "it is stripped; install its debug symbols or set DEBUGINFOD_URLS, then report again";
}

}  // namespace

FileNames::FileNames(const ElfFile* code, const DebugFile& debug, std::string module_name)
    : module_name_(std::move(module_name)),
      layout_(code != nullptr ? code->layout() : Layout()),
      functions_(read_functions(code, debug.file ? &*debug.file : nullptr)),
      unnamed_reason_(code != nullptr ? explain_missing_names(*code, debug, functions_) : "") {}

Function FileNames::function_at(std::uint64_t offset, std::uint64_t known_address) const {
  const auto address = known_address != 0 ? known_address : layout_.address_of(offset);
  if (!address) return bare_offset(offset, module_name_);
  const SymbolRange* found = functions_.table.find(*address);
  const SymbolRange range =
      found != nullptr && *address - found->start <= offset ? *found : SymbolRange{*address, 1};
  Function function{.start = offset - (*address - range.start), .size = range.size};
  function.name = functions_.table.name_of(range);
  function.named = !function.name.empty();
  if (!function.named) function.name = fmt::format("{}+{:#x}", module_name_, range.start);
  return function;
}

}  // namespace pmc::symbols
