// SPDX-License-Identifier: GPL-2.0-or-later
// A call report for people.
#pragma once

#include <string>

#include "query/calls/call_report.h"

namespace pmc::present {

std::string text_tree(const query::Profile& profile, query::CallView view, std::size_t width);

}  // namespace pmc::present
