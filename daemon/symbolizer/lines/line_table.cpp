// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbolizer/lines/line_table.h"

#include <dwarf.h>
#include <fmt/core.h>

#include "base/os/file.h"
#include "base/text/name_length.h"
#include "code/tables/plain_name.h"
#include "symbolizer/cfi/call_search.h"
#include "symbolizer/library_paths.h"
#include "symbolizer/lines/dwarf_package.h"
#include "symbolizer/lines/unit_facts.h"
#include "symbolizer/symbols/demangle.h"

namespace pmc::lines {
namespace {

/// Moves `scope` to the block or inlined call in it that holds `address`, if there is one.
bool enter_scope(Dwarf_Die& scope, Dwarf_Addr address) {
  Dwarf_Die child;
  if (dwarf_child(&scope, &child) != 0) return false;
  do {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
        dwarf_haspc(&child, address) > 0) {
      scope = child;
      return true;
    }
  } while (dwarf_siblingof(&child, &child) == 0);
  return false;
}

std::string why_no_dwarf(const Module& module, const symbols::Build& build) {
  if (!build.debug.refused.empty()) {
    return fmt::format("{} belongs to another build of {}; install the debug file of {}", build.debug.refused,
                       module.name, build_of(module.identity));
  }
  return module.name + " has no DWARF; build it with -g, install its debug package, or give --debug-dir";
}

}  // namespace

LineTable::LineTable(const Module& module, const symbols::Build& build, symbols::FileSource source)
    : source_(std::move(source)) {
  // Only the file that ran relates offsets to addresses: a debug file's own segments have been moved.
  if (!build.code) {
    problem_ = build.problem;
    return;
  }
  layout_ = build.code->layout();
  const symbols::ElfFile& file =
      build.debug.file && has_dwarf(*build.debug.file) ? *build.debug.file : *build.code;
  if (!has_dwarf(file)) {
    problem_ = why_no_dwarf(module, build);
    return;
  }
  try {
    for (const symbols::FileRange& range : unwind::code_ranges(*build.code))
      code_.push_back({layout_.address_of(range.offset).value_or(0), range.size});
    const std::string path = symbolizer::path_of_file(file.bytes().fd());
    const std::string program = symbolizer::path_of_file(build.code->bytes().fd());
    package_paths_ = {path.substr(0, path.ends_with(".debug") ? path.size() - 6 : path.size()) + ".dwp",
                      path + ".dwp", program + ".dwp"};
    file_.emplace(file).open_shared_part(path, source_);
    paths_.emplace(file_->get());
    // The units are asked for their ranges, since clang writes no .debug_aranges.
    Dwarf_Die entry;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(file_->get(), unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
      if (entry.addr != nullptr) units_.add(entry, std::bind_front(&LineTable::is_code, this));
    }
    units_.sort();
  } catch (const symbols::BadFile& damage) {
    problem_ = fmt::format("{} {}; install its debug data again", module.name, damage.what());
  }
}

bool LineTable::is_code(std::uint64_t address) const {
  return address > 1 && std::ranges::any_of(code_, [address](const symbols::FileRange& range) {
           return address - range.offset < range.size;
         });
}

void LineTable::index_functions(Dwarf_Die* scope, EntryIndex& index, int depth) const {
  Dwarf_Die child;
  if (depth > kDeepestEntry || dwarf_child(scope, &child) != 0) return;
  do {
    if (dwarf_tag(&child) == DW_TAG_subprogram) index.add(child, std::bind_front(&LineTable::is_code, this));
    index_functions(&child, index, depth + 1);
  } while (dwarf_siblingof(&child, &child) == 0);
}

/// The unit that has the entries of a unit's functions.
Dwarf_Die LineTable::entries_of(Dwarf_Die* unit) {
  Dwarf_Die split{};
  std::uint8_t type = 0;
  std::uint64_t id = 0;
  dwarf_cu_info(unit->cu, nullptr, &type, nullptr, nullptr, &id, nullptr, nullptr);
  if (type != DW_UT_skeleton) return *unit;
  const symbolizer::StandInFile stand_in([&] { return open_from_package(id); });
  dwarf_cu_info(unit->cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  return split.addr != nullptr ? split : *unit;
}

int LineTable::open_from_package(std::uint64_t unit_id) try {
  using enum code::FileRequest::Kind;
  for (; !package_ && !package_paths_.empty(); package_paths_.pop_back())
    package_ = symbols::try_elf(source_({dwarf_part, "", package_paths_.back()}).file.duplicate());
  const std::optional<std::string> bytes = package_ ? extract_split_unit(*package_, unit_id) : std::nullopt;
  if (!bytes) return -1;
  os::Fd file =
      source_({.kind = memory, .place = static_cast<std::uint32_t>(bytes->size())}).file.duplicate();
  return file && os::write_all(file.get(), *bytes) ? file.release() : -1;
} catch (const symbols::BadFile&) {
  return -1;
}

std::string LineTable::function_name(Dwarf_Die* entry) {
  constexpr std::size_t kMostRunaways = 10;
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    const std::string_view found = text_attribute(entry, attribute);
    if (found.empty()) continue;
    std::string symbol = text::cut_name(symbols::plain_name(std::string(found)));
    if (runaways_.size() == kMostRunaways || runaways_.contains(symbol)) return symbol;
    symbols::Demangled result = symbols::demangle(symbol);
    if (result.ran_away) runaways_.insert(symbol);
    return std::move(result.name);
  }
  return "[unknown]";
}

Line LineTable::line_at(Dwarf_Die* unit, Dwarf_Addr address) {
  const std::optional<Dwarf_Word> offset = number_attribute(unit, DW_AT_stmt_list);
  Dwarf_Files* files = nullptr;
  if (!offset || dwarf_getsrcfiles(unit, &files, nullptr) != 0) return {};
  const auto rows =
      rows_.try_emplace(unit->cu, paths_->line_section(), *offset, std::bind_front(&LineTable::is_code, this))
          .first;
  const LineRows::Row* row = rows->second.at(address);
  if (row == nullptr) return {};
  return paths_->line(paths_->whole(unit, dwarf_filesrc(files, row->file, nullptr, nullptr)), row->line);
}

Line LineTable::line_of_call(Dwarf_Die* call) {
  return paths_->line(paths_->whole(call, DW_AT_call_file),
                      number_attribute(call, DW_AT_call_line).value_or(0));
}

EntryIndex& LineTable::functions_of(Dwarf_Die* unit) {
  const auto [found, added] = functions_.try_emplace(unit->cu);
  if (added) {
    Dwarf_Die entries = entries_of(unit);
    index_functions(&entries, found->second, 0);
    found->second.sort();
  }
  return found->second;
}

SourceLocation LineTable::at(std::uint64_t offset) {
  const std::optional<std::uint64_t> address = layout_.address_of(offset);
  Dwarf_Die* unit = address ? units_.find(*address) : nullptr;
  if (unit == nullptr) return {};
  SourceLocation location{line_at(unit, *address)};
  const Dwarf_Die* function = functions_of(unit).find(*address);
  if (function == nullptr) return location;
  Dwarf_Die scope = *function;
  for (int depth = 0; depth < kDeepestEntry && enter_scope(scope, *address); ++depth) {
    if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
    location.inlined.push_back({function_name(&scope), line_of_call(&scope)});
  }
  return location;
}

SourceFacts LineTable::facts(std::uint64_t offset, const std::string& path) {
  const std::optional<std::uint64_t> address = layout_.address_of(offset);
  Dwarf_Die* unit = address ? units_.find(*address) : nullptr;
  if (unit == nullptr) return {};
  Dwarf_Die entries = entries_of(unit);
  return read_facts(unit, &entries, path, *paths_);
}

}  // namespace pmc::lines
