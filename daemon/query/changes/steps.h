// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the places at which a series of rates steps from one level to another.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace pmc::query {

/// One window of a series.
struct Point {
  double rate = 0;
  double seconds = 0;  ///< For which it was sampled; above 0.
  double weight =
      0;  ///< The seconds that it stands for, with those of the windows beside it that were not read.
};

/// What counts as a step.
struct StepTest {
  double sample_weight = 0;  ///< The events that a sample stands for.
  double least_size = 0;     ///< As a rate.
  double false_alarms = 0;   ///< The chance of finding any in a series that has none.
};

/// A level lasts at least so many points.
inline constexpr std::size_t kFewestPoints = 3;
/// The higher level is at least so many times the lower.
inline constexpr double kLeastStepFactor = 1.2;

struct Step {
  std::size_t at = 0;  ///< The first point of the new level.
  double before = 0;   ///< The mean rates up to the neighbouring steps, or near this one if they drift.
  double after = 0;
};

struct Steps {
  std::vector<Step> steps;  ///< In order.
  bool recurs = false;      ///< The series also rises and falls again and again, which makes no steps.
};

Steps find_steps(std::span<const Point> points, const StepTest& test);

}  // namespace pmc::query
