// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

namespace pmc::text {

/// Fits a whole name into `width` characters, giving up the least telling parts first: parameters,
/// template arguments from the inside out, the return type, a Go package's path, outer scopes, the
/// class, and only then the middle of the function's own name. A name that fits is unchanged. Escape it
/// first; UTF-8 is never split.
std::string shorten(std::string_view name, std::size_t width);

}  // namespace pmc::text
