// SPDX-License-Identifier: GPL-2.0-or-later
// Where in the source an instruction came from.
#pragma once

#include <cstdint>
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

}  // namespace pmc::lines
