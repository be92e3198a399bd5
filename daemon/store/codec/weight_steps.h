// SPDX-License-Identifier: GPL-2.0-or-later
// A jittered weight is 20 bits of noise, more than the rest of its row. Rounded to a step of half the usual
// weight, it takes under two.
#pragma once

#include <span>

#include "store/codec/section.h"

namespace pmc::store {

/// With a smaller step, a number of steps could overflow.
inline constexpr std::uint64_t kLeastWeightStep = 8;

/// Rounds the rows' totals of each event whose samples have many different weights, and notes its step in
/// the detail. `module_codes` has each group's code in the summary.
///
/// The total of each thread in each module stays exact. A row's total moves by less than the step, without
/// bias, and not at all if its mean weight is below the step. The result does not depend on IDs.
void round_weights(Detail& detail, std::span<const Id> module_codes);

/// 0 if the event's weights were not rounded.
std::uint64_t step_of(std::span<const WeightStep> steps, Id event);

/// Any total comes back exactly, but one that is a multiple of the step takes least room.
void put_in_steps(Column& symbols, Column& remainders, std::uint64_t step, std::uint64_t samples,
                  std::uint64_t total);
std::uint64_t get_in_steps(ColumnReader& symbols, ColumnReader& remainders, std::uint64_t step,
                           std::uint64_t samples);

}  // namespace pmc::store
