// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "query/compare/matching.h"
#include "query/request.h"

namespace pmc::query {

/// As pmcctl diff compares. A preview leaves totals out, and reads more windows in the time that this saves.
class SideBySide {
 public:
  SideBySide(const Request& request, WallTime now, const Breakdown& breakdown);

  Comparison comparison;
  Matching matching;  ///< It lasts as long as this does.

 private:
  std::optional<History> base_;
  std::optional<History> now_;
};

}  // namespace pmc::query
