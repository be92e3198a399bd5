// SPDX-License-Identifier: GPL-2.0-or-later
// Source lines and inlined functions in one build of one file, or the lines of an interpreted one.
#pragma once

#include <memory>
#include <string>

#include "code/elf/build.h"
#include "code/lines/source_location.h"

namespace pmc::lines {

/// Reads a compilation unit only when it is first asked for an offset in it.
class LineTable {
 public:
  LineTable(const Module& module, const symbols::Build& build);
  LineTable(const LineTable&) = delete;
  LineTable& operator=(const LineTable&) = delete;
  ~LineTable();

  /// For an offset in the module's file. Empty if nothing is known.
  SourceLocation at(std::uint64_t offset);
  /// What the compilation unit that holds `offset` says of one of its files.
  SourceFacts facts(std::uint64_t offset, const std::string& path);

  /// Why it knows no line at all, as "cause; remedy". Otherwise empty.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  class Units;
  std::unique_ptr<Units> units_;
  symbols::Layout layout_;
  Line script_;  ///< The file of an interpreted module.
  std::string problem_;
};

}  // namespace pmc::lines
