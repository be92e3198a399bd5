// SPDX-License-Identifier: GPL-2.0-or-later
// Source lines and inlined functions in one build of one file.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "symbolizer/elf/debug_files.h"
#include "symbolizer/lines/dwarf_file.h"
#include "symbolizer/lines/line_rows.h"
#include "symbolizer/lines/source_paths.h"

namespace pmc::lines {

/// Reads a compilation unit only when it is first asked for an offset in it.
class LineTable {
 public:
  LineTable(const Module& module, const symbols::Build& build, symbols::FileSource source);

  /// For an offset in the module's file. Empty if nothing is known.
  SourceLocation at(std::uint64_t offset);
  /// What the compilation unit that holds `offset` says of one of its files.
  SourceFacts facts(std::uint64_t offset, const std::string& path);

  /// Why it knows no line at all, as "cause; remedy". Otherwise empty.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  std::string function_name(Dwarf_Die* entry);
  Line line_at(Dwarf_Die* unit, Dwarf_Addr address);
  Line line_of_call(Dwarf_Die* call);
  EntryIndex& functions_of(Dwarf_Die* unit);
  void index_functions(Dwarf_Die* scope, EntryIndex& index, int depth) const;
  Dwarf_Die entries_of(Dwarf_Die* unit);
  int open_from_package(std::uint64_t unit_id);
  [[nodiscard]] bool is_code(std::uint64_t address) const;

  symbols::FileSource source_;
  std::vector<symbols::FileRange> code_;    ///< With addresses in the place of offsets.
  std::vector<std::string> package_paths_;  ///< Where a .dwp has not been looked for yet.
  std::optional<symbols::ElfFile> package_;
  std::map<Dwarf_CU*, LineRows> rows_;
  std::optional<DwarfFile> file_;
  std::optional<SourcePaths> paths_;
  EntryIndex units_;
  std::map<Dwarf_CU*, EntryIndex> functions_;
  std::set<std::string> runaways_;  ///< Names that took too long to demangle.
  symbols::Layout layout_;
  std::string problem_;
};

}  // namespace pmc::lines
