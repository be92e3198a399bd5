// SPDX-License-Identifier: GPL-2.0-or-later
// How sure a figure is.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/model/stored.h"

namespace pmc::query {

struct Share {
  double value = 0;
  double low = 0;  ///< These two bound its 95% interval.
  double high = 0;
};

/// Wilson's interval, for as many samples of equal weight as would be just as uncertain.
Share share_of(const Amount& part, const Amount& whole);

/// The chance of a false alarm that all tests of a comparison have together.
inline constexpr double kFalseAlarms = 0.05;

// A side of a comparison is a series of stretches: windows, whose length is the seconds for which they
// counted, or runs, whose length is 1.

/// One row's totals, stretch by stretch.
struct Series {
  double total_squares = 0;    ///< The sum of total * total,
  double total_by_length = 0;  ///< and of total * length.
};

/// All the stretches in which an event counted, whether or not a row had a sample in them.
struct Exposure {
  std::size_t stretches = 0;
  double length = 0;
  double length_squares = 0;
};

/// With fewer than this on each side, nothing is said of the variation between them.
inline constexpr std::size_t kFewestWindows = 3;
inline constexpr std::size_t kFewestRuns = 2;

/// One row on one side of a comparison.
struct Observed {
  Amount amount;
  Series series;
  Exposure exposure;
  double value = 0;      ///< Events for each unit of length.
  double evidence = 0;   ///< The samples that it is worth.
  double unsampled = 0;  ///< A part of `value`.
  double lowest = 0;     ///< The values of the extreme runs.
  double highest = 0;
};

/// The standard error of the side's value, by sampling alone.
double sampling_error(const Observed& side);

// The chance of a difference at least this large if the work were the same, by each source of noise.
// The last two are 0 if there are too few stretches to tell.
double chance_by_sampling(const Observed& base, const Observed& now);
double chance_by_windows(const Observed& base, const Observed& now);
double chance_by_runs(const Observed& base, const Observed& now);

/// A change that is smaller than this factor, either way, counts as none.
inline constexpr double kNegligibleFactor = 1.25;
/// Whether the change is smaller than that, at 95% confidence. It takes `fewest_stretches` to tell how a side
/// varies.
bool is_surely_negligible(const Observed& base, const Observed& now, std::size_t fewest_stretches);

/// What the side would be if it had been sampled so many times as long, with the same outcome.
Observed prolonged(Observed side, std::size_t times);

/// The chance that a normal variable lies further than `z` standard deviations from its mean.
double normal_tail(double z);

/// Which of these chances are small enough, by Holm's method, to keep at `false_alarms` the chance that
/// any of them is marked wrongly.
std::vector<bool> significant_among(std::span<const double> chances, double false_alarms);

/// The chance that Student's t lies further than `t` from 0.
double student_tail(double t, double freedom);

}  // namespace pmc::query
