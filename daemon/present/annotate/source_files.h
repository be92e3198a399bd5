// SPDX-License-Identifier: GPL-2.0-or-later
// The text of source lines, from files that match the build.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "code/symbolizer.h"

namespace pmc::present {

class SourceFiles {
 public:
  /// Under each of `dirs` it tries ever shorter ends of a file's path, and then the path itself.
  /// It takes the first file that fits what the build's debug data says of it.
  /// With `only_public`, that file must lie in one of `dirs`, or be one that everyone may read.
  SourceFiles(std::vector<std::string> dirs, bool only_public, code::Symbolizer& symbolizer,
              code::TableId lines)
      : dirs_(std::move(dirs)), only_public_(only_public), symbolizer_(symbolizer), lines_(lines) {}

  /// For the line of the instruction at `offset`. Nothing if no file fits, or it has no such line.
  std::optional<std::string> text_of(const lines::Line& line, std::uint64_t offset);
  /// All lines of the file of an interpreted function, which has code at those lines. None if no file fits.
  std::vector<std::string> script_of(const std::string& path, const Function& function,
                                     std::span<const std::uint64_t> code);
  /// On the files that were left out.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  std::vector<std::string> read(const std::string& path, const lines::SourceFacts& facts,
                                const std::function<std::string(std::string_view)>& why_not);

  std::vector<std::string> dirs_;
  bool only_public_;
  code::Symbolizer& symbolizer_;
  code::TableId lines_;
  std::map<std::string, std::vector<std::string>> files_;
  std::vector<std::string> missing_;
  std::vector<std::string> refusals_;
};

}  // namespace pmc::present
