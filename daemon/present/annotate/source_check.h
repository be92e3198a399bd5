// SPDX-License-Identifier: GPL-2.0-or-later
// Whether a text is the source that a build was made from.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "code/lines/source_location.h"

namespace pmc::present {

/// Without their ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// Why the text cannot be the source, such as "line 12 does not declare solve". Empty if it fits.
std::string why_not_source(std::string_view text, const lines::SourceFacts& facts);

}  // namespace pmc::present
