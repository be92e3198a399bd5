// SPDX-License-Identifier: GPL-2.0-or-later
// The text of source lines.
#pragma once

#include <ctime>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lines/place.h"

namespace pmc::annotate {

class SourceFiles {
 public:
  /// Under each of `dirs` it tries ever shorter ends of a file's path, and then the path itself.
  /// `built` is when the code was.
  SourceFiles(std::vector<std::string> dirs, std::time_t built) : dirs_(std::move(dirs)), built_(built) {}

  /// Nothing if the file cannot be read, or has no such line.
  std::optional<std::string> text_of(const lines::Line& line);

  /// On the files that were missing, or are younger than the code.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  std::vector<std::string> read(const std::string& path);

  std::vector<std::string> dirs_;
  std::time_t built_;
  std::map<std::string, std::vector<std::string>> files_;
  std::vector<std::string> missing_;
  std::vector<std::string> changed_;
};

}  // namespace pmc::annotate
