// SPDX-License-Identifier: GPL-2.0-or-later
// Figures as tables show them.
#pragma once

#include <cstdint>
#include <string>

#include "base/model/stored.h"

namespace pmc::present {

/// "1,234,567".
std::string with_commas(std::uint64_t number);

/// Events in four digits at most, "2.991 G", or time, "598.2 ms".
std::string format_amount(double amount, Unit unit);

/// "ns" or "count".
const char* unit_name(Unit unit);

/// "59.8%", from 0.598. What is not 0 never reads as 0.
std::string format_percent(double part, int decimals = 1);

/// The same, for a part of some events.
std::string format_share(const Amount& part, const Amount& whole, int decimals = 1);

/// "1 window", "2 windows".
std::string counted(std::uint64_t number, const std::string& noun);

}  // namespace pmc::present
