// SPDX-License-Identifier: GPL-2.0-or-later
// The parts of a function's name that change from build to build, or from run to run.
#pragma once

#include <string>
#include <string_view>

namespace pmc::query {

/// Without the tags that only make a name unique: ".llvm.123", ".lto_priv.0", Rust's
/// "::h0123456789abcdef", or the address in a Java hidden class. Different functions may then share it.
std::string untagged_name(std::string_view name);

/// Also without what marks a compiler's clone or piece of a function, such as ".isra.0" or
/// " [clone .cold]", and without the serial number of a class that Java generated.
std::string stable_name(std::string_view name);

}  // namespace pmc::query
