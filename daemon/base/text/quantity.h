// SPDX-License-Identifier: GPL-2.0-or-later
// Durations, counts and sizes as people type them. The parsers throw UsageError.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/model/basics.h"

namespace pmc::text {

/// "10s", "1.5 h", "250ms", "1h30m", "2 days". A bare number is seconds.
Nanos parse_duration(std::string_view text);

/// "997", "10k", "2.5M", "1e6", "1_000_000", "0x1000".
std::uint64_t parse_count(std::string_view text);

/// Bytes: "4096", "500MB" (powers of 1000), "1GiB" or "1G" (powers of 1024).
std::uint64_t parse_size(std::string_view text);

/// "10" or "2.5%".
double parse_percent(std::string_view text);

/// "250 ms", "10.0 s", "5m 03s", "2h 05m", "3d 04h".
std::string format_duration(Nanos duration);

}  // namespace pmc::text
