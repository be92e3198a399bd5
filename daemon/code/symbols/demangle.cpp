// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/symbols/demangle.h"

#include <optional>

#include "code/tables/bytes.h"

// Keeps libiberty from declaring a basename() that conflicts with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace pmc::symbols {
namespace {

using Demangler = int (*)(const char*, int, demangle_callbackref, void*);

/// A short symbol can stand for gigabytes of text. The callback interfaces keep their state on the
/// stack, so throwing is a safe way out of them.
std::optional<std::string> run_demangler(Demangler demangler, const std::string& symbol) {
  const auto collect = [](const char* piece, std::size_t size, void* opaque) {
    auto& text = *static_cast<std::string*>(opaque);
    if (text.size() + size > Bytes::kLongestName) throw BadFile("has an endless name");
    text.append(piece, size);
  };
  std::string text;
  try {
    if (demangler(symbol.c_str(), DMGL_PARAMS | DMGL_ANSI, collect, &text) != 0) return text;
  } catch (const BadFile&) {
    // The mangled name will do.
  }
  return std::nullopt;
}

/// Go's linker writes the dots in a package's last element as %2e, and marks assembly with .abi0.
std::string tidy_go_name(std::string name) {
  if (name.ends_with(".abi0")) name.resize(name.size() - 5);
  for (std::size_t at = name.find("%2e"); at != std::string::npos; at = name.find("%2e", at)) {
    name.replace(at, 3, ".");
  }
  return name;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  constexpr std::string_view kStub = "@plt";
  if (symbol.ends_with(kStub)) {
    const std::string_view target = symbol.substr(0, symbol.find('@'));
    return demangle(target) + std::string(symbol.substr(target.size()));
  }
  // A version is `@@NAME_1.2` or `@NAME_1.2`; any other `@` belongs to the name.
  const std::size_t at = symbol.find('@');
  if (at != std::string_view::npos && at > 0 && at + 1 < symbol.size() &&
      (symbol[at + 1] == '@' || (symbol[at + 1] >= 'A' && symbol[at + 1] <= 'Z'))) {
    symbol = symbol.substr(0, at);
  }
  std::string name(symbol);
  if (!name.starts_with("_Z") && !name.starts_with("_R")) return tidy_go_name(std::move(name));
  // Rust's older mangling is also valid C++, so Rust goes first.
  if (auto rust = run_demangler(rust_demangle_callback, name); rust && !rust->empty()) return *rust;
  return run_demangler(cplus_demangle_v3_callback, name).value_or(name);
}

}  // namespace pmc::symbols
