// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmc::text {

/// In lower case, and with dashes for underscores.
std::string plain_spelling(std::string_view name);

/// "a, b, c".
std::string comma_list(const std::vector<std::string>& names);

/// Up to `most` of the `known` names that `typed` may have been meant for, the likeliest first.
std::vector<std::string> nearest(std::string_view typed, const std::vector<std::string>& known,
                                 std::size_t most = 3);

/// "did you mean a or b?", or `otherwise` if nothing is near.
std::string suggestion(std::string_view typed, const std::vector<std::string>& known,
                       const std::string& otherwise);

}  // namespace pmc::text
