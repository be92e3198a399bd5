// SPDX-License-Identifier: GPL-2.0-or-later
// How sure a figure is.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "store/contents.h"

namespace pmc::query {

using store::Amount;

struct Share {
  double value = 0;
  double low = 0;  ///< These two bound its 95% interval.
  double high = 0;
};

/// Wilson's interval, for as many samples of equal weight as would be just as uncertain.
Share share_of(const Amount& part, const Amount& whole);

/// One row's totals, window by window, beside the seconds for which each window counted.
struct Series {
  double total_squares = 0;     ///< The sum of total * total,
  double total_by_seconds = 0;  ///< and of total * seconds.
};

/// All the windows in which an event counted, whether or not a row had a sample in them.
struct Exposure {
  std::size_t windows = 0;
  double seconds = 0;
  double seconds_squares = 0;
};

/// With fewer windows than this, nothing can be said of the variation between them.
inline constexpr std::size_t kFewestWindows = 3;

/// One side of a comparison.
struct Observed {
  Amount amount;
  Series series;
  Exposure exposure;
  double per_second = 0;
};

/// The chance of a difference in rate at least this large if the work were the same: the larger of
/// that by sampling error and that by the variation between windows.
double chance_of_difference(const Observed& base, const Observed& now);

/// Which of these chances are small enough, by Holm's method, to keep at 5% the chance that any
/// of them is marked wrongly.
std::vector<bool> significant_among(std::span<const double> chances);

/// The chance that Student's t lies further than `t` from 0.
double student_tail(double t, double freedom);

}  // namespace pmc::query
