// SPDX-License-Identifier: GPL-2.0-or-later
// What `pmcctl stat` prints.
#pragma once

#include <string>

#include "events/metrics.h"
#include "events/plan.h"
#include "pmcctl/stat/session.h"

namespace pmc::counting {

struct Result {
  const events::Plan* plan = nullptr;
  std::string scope;  ///< What was counted, in words.
  Stretch stretch;
  Metrics metrics;

  [[nodiscard]] double seconds() const;
  /// 0 if no time has passed.
  [[nodiscard]] double per_second(std::uint64_t total) const;
};

Result make_result(const events::Plan& plan, std::string scope, const Stretch& stretch);

/// The share of its time for which an event had a counter.
double counted_share(const Reading& reading);

/// A whole run, for people.
std::string stat_text(const Result& result);
/// One interval, for people; `first` adds the heading.
std::string interval_text(const Result& result, bool first);
std::string stat_csv(const Result& result, bool first);
/// On one line, so that intervals make JSON Lines.
std::string stat_json(const Result& result);

}  // namespace pmc::counting
