// SPDX-License-Identifier: GPL-2.0-or-later
// Recognising the same code in two builds.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "query/history.h"

namespace pmc::query {

/// A function's name without what a compiler adds, and changes from build to build: ".isra.0",
/// " [clone .cold]", ".llvm.123" or Rust's "::h0123456789abcdef".
std::string_view lasting_name(std::string_view name);

struct Matching {
  /// From the name of a file that only the base has, to that of the file that took its place.
  std::map<std::string, std::string> renamed;
  /// The files, by their present name, of which the two sides do not have just the same builds.
  std::set<std::string> rebuilt;

  /// The names that code has on both sides.
  [[nodiscard]] const std::string& module_name(const Module& module) const;
  [[nodiscard]] std::string function_name(const Code& code) const;
};

Matching match_modules(History& base, History& now);

}  // namespace pmc::query
