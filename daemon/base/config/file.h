// SPDX-License-Identifier: GPL-2.0-or-later
// A TOML file whose keys are a program's long flags.
#pragma once

#include <string>
#include <vector>

#include "base/cli/description.h"

namespace pmc::config {

/// A use of a flag, and the line that it came from.
struct Entry {
  cli::Use use;
  std::size_t line = 0;
};

/// The entries in the file's order, one for each element of an array. `path` is for messages.
/// Throws Error for bad TOML, an unknown key or a value of the wrong type.
std::vector<Entry> parse(std::string_view bytes, const std::string& path,
                         const std::vector<cli::Flag>& flags);

/// The same, from a plain file.
std::vector<Entry> read(const std::string& path, const std::vector<cli::Flag>& flags);

/// "PATH:LINE: ", which begins a complaint.
std::string place(const std::string& path, std::size_t line);

}  // namespace pmc::config
