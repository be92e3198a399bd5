// SPDX-License-Identifier: GPL-2.0-or-later
// The paths of one build's source files.
#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>

#include "code/lines/source_location.h"
#include "symbolizer/lines/file_table.h"

namespace pmc::lines {

class SourcePaths {
 public:
  explicit SourcePaths(Dwarf* dwarf);

  [[nodiscard]] std::string_view line_section() const { return sections_.line; }

  /// The one path of a file that libdw names, however the unit spelled it. Empty for null.
  const std::string& whole(Dwarf_Die* unit, const char* file);
  /// Likewise for an entry's attribute that holds a file's number.
  const std::string& whole(Dwarf_Die* entry, unsigned attribute);
  Line line(const std::string& path, std::uint64_t number);
  /// All of the build's files that have the base name of `path`.
  const std::vector<std::string>& namesakes(const std::string& path);
  /// The checksum that the unit has for a file; empty if it has none.
  std::string md5(Dwarf_Die* unit, const std::string& path);

 private:
  /// The compiler's folder, the file's folder and its name.
  using Spelling = std::tuple<std::string_view, std::string_view, std::string_view>;

  const std::string& resolve(const Spelling& spelling);
  std::vector<FileEntry> files_of(Dwarf_Die* unit) const;
  void list_files();

  Dwarf* dwarf_;
  LineSections sections_;
  bool listed_ = false;
  std::unordered_map<std::string_view, std::set<Spelling>> spellings_;  ///< By base name.
  std::map<Spelling, std::string> resolved_;
  std::map<std::string, std::vector<std::string>, std::less<>> namesakes_;  ///< By base name.
};

}  // namespace pmc::lines
