// SPDX-License-Identifier: GPL-2.0-or-later
// The page's one file, which the build makes from the sources in this folder.
#pragma once

#include <string>

namespace pmc::present {

/// With `data`, which is JSON, it shows that. Without, it asks the server that it came from.
std::string page_with(const std::string& data);

/// Allows the page's own script and style, and requests to its server if it is `served`.
std::string content_policy(bool served);

std::string base64(std::string_view bytes);

}  // namespace pmc::present
