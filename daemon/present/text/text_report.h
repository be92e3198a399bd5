// SPDX-License-Identifier: GPL-2.0-or-later
// A profile for people.
#pragma once

#include <string>

#include "present/format.h"

namespace pmc::present {

std::string text_report(const query::Profile& profile, const OutputStyle& style);

/// Only the part between the head and the foot: each event's table, and the metrics.
std::string text_tables(const query::Profile& profile, const OutputStyle& style);

}  // namespace pmc::present
