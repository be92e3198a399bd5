// SPDX-License-Identifier: GPL-2.0-or-later
#include "query/compare/significance.h"

#include <algorithm>

namespace pmc::query {

double SignificanceTest::chance_by_variation(const Observed& base, const Observed& now) const {
  return per_ == Per::run ? chance_by_runs(base, now) : chance_by_windows(base, now);
}

bool SignificanceTest::is_negligible(const Observed& base, const Observed& now) const {
  return is_surely_negligible(base, now, per_ == Per::run ? kFewestRuns : kFewestWindows);
}

Change SignificanceTest::add(const Observed& base, const Observed& now) {
  const bool tested = base.evidence + now.evidence >= kFewestTestedSamples;
  tested_.push_back(tested);
  if (tested) {
    const double sampling = by_sampling_.emplace_back(chance_by_sampling(base, now));
    by_both_.push_back(sampling > false_alarms_ ? sampling
                                                : std::max(sampling, chance_by_variation(base, now)));
  }
  return {.base_amount = base.amount,
          .amount = now.amount,
          .base_value = base.value,
          .value = now.value,
          .base_error = sampling_error(base),
          .error = sampling_error(now),
          .base_unsampled = base.unsampled,
          .unsampled = now.unsampled,
          .base_highest_run = base.highest,
          .lowest_run = now.lowest,
          .negligible = is_negligible(base, now)};
}

void SignificanceTest::mark(const std::vector<Change*>& changes) const {
  const std::vector<bool> beyond_sampling = significant_among(by_sampling_, false_alarms_);
  const std::vector<bool> significant = significant_among(by_both_, false_alarms_);
  for (std::size_t index = 0, verdict = 0; index < changes.size(); ++index) {
    if (!tested_[index]) continue;
    changes[index]->beyond_sampling = beyond_sampling[verdict];
    changes[index]->significant = significant[verdict++];
  }
}

std::size_t SignificanceTest::times_to_decide(const Observed& base, const Observed& now) const {
  const double small_enough = false_alarms_ / static_cast<double>(by_both_.size() + 1);
  for (const std::size_t times : {2, 3, 5, 10, 20, 50, 100, 200, 500, 1000}) {
    const Observed first = prolonged(base, times);
    const Observed second = prolonged(now, times);
    if (is_negligible(first, second) ||
        std::max(chance_by_sampling(first, second), chance_by_variation(first, second)) <= small_enough)
      return times;
  }
  return 0;
}

}  // namespace pmc::query
