// SPDX-License-Identifier: GPL-2.0-or-later
// What a build's debug data says of a source file's text.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace pmc::lines {

struct Declaration {
  std::string name;
  std::uint32_t line = 0;
  std::uint32_t column = 0;  ///< From 1; 0 if it is unknown.
  bool function = false;     ///< Otherwise a variable or a parameter.
};

struct SourceFacts {
  std::string md5;  ///< 16 bytes, or none. With it the next three are left empty.
  std::vector<Declaration> declarations;
  /// The lines that code came from, each with the columns, where those are known.
  std::map<std::uint32_t, std::vector<std::uint32_t>> code;
  bool c_family = false;               ///< Its compilers place a function at the very line of its name.
  std::vector<std::string> namesakes;  ///< The paths of the build's files that have its base name.
};

}  // namespace pmc::lines
