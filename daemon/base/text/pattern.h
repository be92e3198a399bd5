// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string_view>

namespace pmc::text {

/// Whether all of `name` matches `pattern`, in which `*` stands for any text.
bool matches_pattern(std::string_view pattern, std::string_view name);

}  // namespace pmc::text
