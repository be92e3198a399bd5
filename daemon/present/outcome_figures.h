// SPDX-License-Identifier: GPL-2.0-or-later
// The figures that rows of branches and of loads have, alike in every format.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "query/profile.h"

namespace pmc::present {

struct OutcomeFigure {
  std::string_view name;        ///< In JSON and CSV.
  std::optional<double> value;  ///< Nothing where the CPU did not say.
};

/// None for rows of samples. A row without outcomes gives the names alone.
inline std::vector<OutcomeFigure> outcome_figures(const query::Profile& profile, const query::Row& row,
                                                  std::size_t event) {
  const query::Overview& overview = profile.overview;
  if (overview.population == query::Population::samples) return {};
  const query::Outcomes own = row.outcomes.empty() ? query::Outcomes() : row.outcomes[event];
  if (overview.population == query::Population::branches) return {{"mispredicted_share", own.miss_share()}};
  return {{"latency_share", own.latency_share(row.outcomes.empty() ? own : overview.events[event].outcomes)},
          {"mean_latency", own.mean_latency()},
          {"miss_share", own.miss_share()}};
}

}  // namespace pmc::present
