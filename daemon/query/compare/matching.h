// SPDX-License-Identifier: GPL-2.0-or-later
// Recognising the same code on two sides of a comparison: by its identity, and else by its name.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "query/history.h"

namespace pmc::query {

/// It is for the modules and code of the two histories that it was made from.
struct Matching {
  /// The name of each file that only the base has, and that of the file that took its place.
  std::vector<std::pair<std::string, std::string>> renamed;
  /// Names that several functions have, which nothing tells apart across builds.
  std::vector<std::string> merged;

  std::unordered_map<const Module*, std::string> modules;
  std::unordered_map<const Code*, std::string> functions;
  /// Those of which the two sides do not have just the same builds.
  std::unordered_set<const Module*> rebuilt;

  /// The names that code has on both sides. What is not the same has different ones.
  [[nodiscard]] const std::string& module_name(const Module& module) const;
  [[nodiscard]] std::string function_name(const Code& code) const;
};

/// Matches the code that scans for `population` show, and with `callers` that of its stacks.
Matching match_modules(History& base, History& now, bool callers = true,
                       Population population = Population::samples);

// The steps of that.

/// Without the tags that only make a name unique: ".llvm.123", ".lto_priv.0", Rust's
/// "::h0123456789abcdef", or the address in a Java hidden class. Different functions may then share it.
std::string untagged_name(std::string_view name);

/// Also without what marks a compiler's clone or piece of a function, such as ".isra.0" or
/// " [clone .cold]", and without the serial number of a class that Java generated.
std::string stable_name(std::string_view name);

/// A function on one side.
struct SampledFunction {
  const Code* code = nullptr;
  std::size_t side = 0;  ///< 0 for the base, and 1 for the new side.
  std::uint64_t samples = 0;
  std::string stable;  ///< Its stable_name(); empty if it has no name of its own.
};

void pair_files(const std::vector<SampledFunction>& sampled, Matching& matching);
/// The files are paired already.
void pair_functions(const std::vector<SampledFunction>& sampled, Matching& matching);

}  // namespace pmc::query
