// SPDX-License-Identifier: GPL-2.0-or-later
// A comparison for people.
#pragma once

#include <string>

#include "present/text/text_report.h"
#include "query/compare/comparison.h"

namespace pmc::present {

std::string text_diff(const query::Comparison& comparison, const OutputStyle& style);

/// "+20.0%", "x12.5", "new" or "gone".
std::string change_text(const query::Change& change);

}  // namespace pmc::present
