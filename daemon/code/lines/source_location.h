// SPDX-License-Identifier: GPL-2.0-or-later
// Where in the source an instruction came from, and what is known of that source.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace pmc::lines {

struct Line {
  std::string file;  ///< Where the compiler found it; empty if it is unknown.
  std::uint32_t number = 0;
  std::string short_file;  ///< Its name, with as many folders as tell it from the build's other files.

  bool operator==(const Line&) const = default;

  [[nodiscard]] bool known() const { return !file.empty() && number != 0; }
  /// "solver.c:42", or "net/util.c:7".
  [[nodiscard]] std::string brief() const { return short_file + ":" + std::to_string(number); }
};

/// A call that the compiler replaced with the function's body.
struct Inlined {
  std::string function;
  Line called_at;
  bool operator==(const Inlined&) const = default;
};

struct SourceLocation {
  Line line;                     ///< In the innermost of `inlined`, if there is one.
  std::vector<Inlined> inlined;  ///< Outermost first.
  bool operator==(const SourceLocation&) const = default;
};

struct Declaration {
  std::string name;
  std::uint32_t line = 0;
  std::uint32_t column = 0;  ///< From 1; 0 if it is unknown.
  bool function = false;     ///< Otherwise a variable or a parameter.
};

/// What a build's debug data says of a source file's text.
struct SourceFacts {
  std::string md5;  ///< 16 bytes, or none. With it the next three are left empty.
  std::vector<Declaration> declarations;
  /// The lines that code came from, each with the columns, where those are known.
  std::map<std::uint32_t, std::vector<std::uint32_t>> code;
  bool c_family = false;               ///< Its compilers place a function at the very line of its name.
  std::vector<std::string> namesakes;  ///< The paths of the build's files that have its base name.
};

}  // namespace pmc::lines
