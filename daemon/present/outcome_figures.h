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

/// None for rows of samples. `all` is the event's.
inline std::vector<OutcomeFigure> outcome_figures(query::Population population, const query::Outcomes& row,
                                                  const query::Outcomes& all) {
  if (population == query::Population::samples) return {};
  if (population == query::Population::branches) return {{"mispredicted_share", row.miss_share()}};
  return {{"latency_share", row.latency_share(all)},
          {"mean_latency", row.mean_latency()},
          {"miss_share", row.miss_share()}};
}

inline std::vector<OutcomeFigure> outcome_figures(const query::Profile& profile, const query::Row& row,
                                                  std::size_t event) {
  if (row.outcomes.empty()) return {};
  return outcome_figures(profile.overview.population, row.outcomes[event],
                         profile.overview.events[event].outcomes);
}

}  // namespace pmc::present
