// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

namespace pmc::present {

/// Throws Error for over 2 GiB.
std::string gzip(std::string_view bytes);

}  // namespace pmc::present
