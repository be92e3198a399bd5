// SPDX-License-Identifier: GPL-2.0-or-later
// Tests every change of a family, and then marks those that stand out among so many.
#pragma once

#include "query/compare/comparison.h"
#include "query/statistics.h"

namespace pmc::query {

/// The 5% chance of any false mark is shared out, so that many rows do not hide a change of the whole. Totals
/// and metrics are each a family like the rows.
inline constexpr double kFalseAlarmsInWholes = 0.02;
inline constexpr double kFalseAlarmsInRows = kFalseAlarms - kFalseAlarmsInWholes;

/// A row with fewer samples on both sides together can never be significant, so it is not tested,
/// and does not make the test of the others stricter.
inline constexpr double kFewestTestedSamples = 10;

class SignificanceTest {
 public:
  SignificanceTest(Per per, double false_alarms) : per_(per), false_alarms_(false_alarms) {}

  Change add(const Observed& base, const Observed& now);
  /// The changes must be in the order that they were added in.
  void mark(const std::vector<Change*>& changes) const;
  /// After the last add(): how many times as long the sides must be for a change like this one to be either
  /// significant or negligible. It is 0 beyond a thousand.
  [[nodiscard]] std::size_t times_to_decide(const Observed& base, const Observed& now) const;

 private:
  [[nodiscard]] double chance_by_variation(const Observed& base, const Observed& now) const;
  [[nodiscard]] bool is_negligible(const Observed& base, const Observed& now) const;

  Per per_;
  double false_alarms_;
  std::vector<bool> tested_;
  std::vector<double> by_sampling_;
  std::vector<double> by_both_;
};

}  // namespace pmc::query
