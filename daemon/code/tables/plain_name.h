// SPDX-License-Identifier: GPL-2.0-or-later
// What can be said and done about a linker's name without a demangler.
#pragma once

#include <string>
#include <string_view>

namespace pmc::symbols {

inline constexpr std::string_view kStubSuffix = "@plt";

/// Whether it may be a name of C++ or Rust.
inline bool is_mangled(std::string_view name) {
  return name.starts_with("_Z") || name.starts_with("_R");
}

/// Drops a symbol's version, and spells Go's names as people write them.
std::string plain_name(std::string symbol);

}  // namespace pmc::symbols
