// SPDX-License-Identifier: GPL-2.0-or-later
// Points in time as people type them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/model/basics.h"

namespace pmc::query {

struct Range {
  WallTime since = INT64_MIN;
  WallTime until = INT64_MAX;
};

/// What the user called the two ends, for errors.
struct RangeNames {
  std::string since = "--since";
  std::string until = "--until";
};

/// Gives the times of the marks of one name, oldest first, or throws Error if there is none.
using MarkFinder = std::function<std::vector<WallTime>(const std::string& name)>;

/// Either text may be empty. They take "03:10", "yesterday 14:00", "2026-12-24 03:10", ISO 8601,
/// "@EPOCH", "15m", "2h ago", "mark:NAME", and what date, journalctl and our reports print. `since`
/// alone may be a whole range, such as "03:10 to 03:20". Throws UsageError.
Range parse_range(std::string_view since, std::string_view until, WallTime now, const MarkFinder& find_marks,
                  const RangeNames& names = {});

}  // namespace pmc::query
