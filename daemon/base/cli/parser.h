// SPDX-License-Identifier: GPL-2.0-or-later
// Reads a command line with CLI11, which is slow to compile and so stays in parser.cpp.
#pragma once

#include <span>

#include "base/cli/description.h"

namespace pmc::cli {

/// Sets the flags and arguments, and returns the command that was named, or else the program.
/// Returns null if it has answered --help or --version. Throws UsageError.
const Description* parse(Description& program, std::span<char*> words);

}  // namespace pmc::cli
