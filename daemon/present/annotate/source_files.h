// SPDX-License-Identifier: GPL-2.0-or-later
// The text of source lines, from files that match the build.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "code/lines/line_table.h"

namespace pmc::present {

class SourceFiles {
 public:
  /// Under each of `dirs` it tries ever shorter ends of a file's path, and then the path itself.
  /// It takes the first file that fits what the table says of it.
  SourceFiles(std::vector<std::string> dirs, lines::LineTable& table)
      : dirs_(std::move(dirs)), table_(table) {}

  /// For the line of the instruction at `offset`. Nothing if no file fits, or it has no such line.
  std::optional<std::string> text_of(const lines::Line& line, std::uint64_t offset);
  /// On the files that were left out.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  std::vector<std::string> read(const std::string& path, const lines::SourceFacts& facts);

  std::vector<std::string> dirs_;
  lines::LineTable& table_;
  std::map<std::string, std::vector<std::string>> files_;
  std::vector<std::string> missing_;
  std::vector<std::string> refusals_;
};

}  // namespace pmc::present
