// SPDX-License-Identifier: GPL-2.0-or-later
// What can be said and done about a linker's name without a demangler.
#pragma once

#include <string>
#include <string_view>

#include "base/model/frame.h"

namespace pmc::symbols {

inline constexpr std::string_view kStubSuffix = "@plt";

inline bool is_d_name(std::string_view name) {
  return name == "_Dmain" || (name.size() > 2 && name.starts_with("_D") && name[2] >= '1' && name[2] <= '9');
}

inline bool is_ocaml_name(std::string_view name) {
  return name.size() > 4 && name.starts_with("caml") && name[4] >= 'A' && name[4] <= 'Z';
}

/// Whether it may be a name of C++, Rust, D or OCaml.
inline bool is_mangled(std::string_view name) {
  return name.starts_with("_Z") || name.starts_with("_R") || is_d_name(name) || is_ocaml_name(name);
}

/// Drops a symbol's version, and spells Go's names as people write them.
std::string plain_name(std::string symbol);

}  // namespace pmc::symbols
