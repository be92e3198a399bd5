// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

namespace pmc::symbols {

/// A linker's name as people write it: C++, Rust (both manglings) and Go. A symbol version is
/// dropped and `@plt` is kept. What cannot be decoded within 16 KiB is returned as it is.
std::string demangle(std::string_view symbol);

}  // namespace pmc::symbols
