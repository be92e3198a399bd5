// SPDX-License-Identifier: GPL-2.0-or-later
// Where in the source an instruction came from.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pmc::lines {

struct Line {
  std::string file;  ///< As the compiler saw it; empty if it is unknown.
  std::uint32_t number = 0;
  bool operator==(const Line&) const = default;

  [[nodiscard]] bool known() const { return !file.empty() && number != 0; }
  /// "solver.c:42".
  [[nodiscard]] std::string brief() const {
    return file.substr(file.rfind('/') + 1) + ":" + std::to_string(number);
  }
};

/// A call that the compiler replaced with the function's body.
struct Inlined {
  std::string function;
  Line called_at;
  bool operator==(const Inlined&) const = default;
};

struct Place {
  Line line;                     ///< In the innermost of `inlined`, if there is one.
  std::vector<Inlined> inlined;  ///< Outermost first.
  bool operator==(const Place&) const = default;
};

}  // namespace pmc::lines
