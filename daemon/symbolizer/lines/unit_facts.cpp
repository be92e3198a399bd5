// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/lines/unit_facts.h"

#include <algorithm>
#include <array>

#include "symbolizer/lines/dwarf_file.h"

namespace pmc::lines {
namespace {

constexpr auto kCFamily =
    std::to_array<int>({DW_LANG_C89, DW_LANG_C, DW_LANG_C99, DW_LANG_C11, DW_LANG_C_plus_plus,
                        DW_LANG_C_plus_plus_03, DW_LANG_C_plus_plus_11, DW_LANG_C_plus_plus_14});

class DeclarationFinder {
 public:
  DeclarationFinder(const std::string& path, SourcePaths& paths, std::vector<Declaration>& found)
      : path_(path), paths_(paths), found_(found) {}

  /// Go leaves a variable's file out: it is then that of its function, which `inside` tells.
  void visit_children(Dwarf_Die* scope, bool inside, int depth) {
    Dwarf_Die child;
    if (depth > kDeepestEntry || dwarf_child(scope, &child) != 0) return;
    do {
      const int tag = dwarf_tag(&child);
      const bool function = tag == DW_TAG_subprogram;
      if ((function || tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
          dwarf_hasattr(&child, DW_AT_declaration) == 0) {
        const std::string& file = paths_.whole(&child, DW_AT_decl_file);
        const bool here = file.empty() ? inside && !function : file == path_;
        if (here) note(&child, function);
        if (function) visit_children(&child, here, depth + 1);
      } else {
        visit_children(&child, inside && tag == DW_TAG_lexical_block, depth + 1);
      }
    } while (dwarf_siblingof(&child, &child) == 0);
  }

 private:
  void note(Dwarf_Die* entry, bool function) {
    const std::string_view name = text_attribute(entry, DW_AT_name);
    const auto line = static_cast<std::uint32_t>(number_attribute(entry, DW_AT_decl_line).value_or(0));
    if (name.empty() || line == 0 || dwarf_hasattr_integrate(entry, DW_AT_artificial) != 0) return;
    if (!seen_.emplace(line, name).second) return;
    const auto column = static_cast<std::uint32_t>(number_attribute(entry, DW_AT_decl_column).value_or(0));
    found_.push_back({std::string(name), line, column, function});
  }

  const std::string& path_;
  SourcePaths& paths_;
  std::vector<Declaration>& found_;
  std::set<std::pair<std::uint32_t, std::string_view>> seen_;
};

void add_code_lines(SourceFacts& facts, Dwarf_Die* unit, const std::string& path, SourcePaths& paths) {
  Dwarf_Lines* rows = nullptr;
  std::size_t count = 0;
  if (dwarf_getsrclines(unit, &rows, &count) != 0) return;
  std::map<const char*, bool> is_ours;
  for (std::size_t index = 0; index < count; ++index) {
    Dwarf_Line* row = dwarf_onesrcline(rows, index);
    const auto [file, added] = is_ours.try_emplace(dwarf_linesrc(row, nullptr, nullptr));
    if (added) file->second = paths.whole(unit, file->first) == path;
    int line = 0;
    int column = 0;
    bool end = false;
    if (!file->second || dwarf_lineno(row, &line) != 0 || line <= 0) continue;
    if (dwarf_lineendsequence(row, &end) != 0 || end) continue;
    std::vector<std::uint32_t>& columns = facts.code[static_cast<std::uint32_t>(line)];
    if (dwarf_linecol(row, &column) == 0 && column > 0 && std::ranges::count(columns, column) == 0) {
      columns.push_back(static_cast<std::uint32_t>(column));
    }
  }
}

}  // namespace

SourceFacts read_facts(Dwarf_Die* unit, Dwarf_Die* entries, const std::string& path, SourcePaths& paths) {
  SourceFacts facts{.md5 = paths.md5(unit, path), .namesakes = paths.namesakes(path)};
  if (!facts.md5.empty()) return facts;
  facts.c_family = std::ranges::count(kCFamily, dwarf_srclang(entries)) > 0;
  DeclarationFinder(path, paths, facts.declarations).visit_children(entries, false, 0);
  add_code_lines(facts, unit, path, paths);
  return facts;
}

}  // namespace pmc::lines
