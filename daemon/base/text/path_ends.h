// SPDX-License-Identifier: GPL-2.0-or-later
// Telling files apart by the ends of their paths.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmc::text {

/// How many parts at the ends of two paths are equal: 2 for "/a/net/util.c" and "net/util.c".
std::size_t common_end(std::string_view a, std::string_view b);

/// "net/util.c" for "/a/net/util.c" and 2. The whole path, if it has fewer parts.
std::string_view last_parts(std::string_view path, std::size_t count);

/// The fewest last parts of `path` that none of the others ends in. It may be among `others` itself.
std::string_view shortest_end(std::string_view path, const std::vector<std::string>& others);

}  // namespace pmc::text
