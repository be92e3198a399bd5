// SPDX-License-Identifier: GPL-2.0-or-later
// Whether a text is the source that a build was made from.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/model/frame.h"
#include "code/lines/source_location.h"

namespace pmc::present {

/// Without their ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// Why the text cannot be the source, such as "line 12 does not declare solve". Empty if it fits.
std::string why_not_source(std::string_view text, const lines::SourceFacts& facts);

/// The same for an interpreted function, of which its first line and some lines with code are known.
std::string why_not_script(std::string_view text, const Function& function,
                           std::span<const std::uint64_t> code);

}  // namespace pmc::present
