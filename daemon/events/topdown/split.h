// SPDX-License-Identifier: GPL-2.0-or-later
// How one row's issue slots were spent.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/model/metrics.h"
#include "events/topdown/per_cycle.h"

namespace pmc::events::topdown {

/// Level 2 has fewer turns, and a wide margin there still leaves level 1's bounds.
inline constexpr std::uint64_t kFewestLevel2Samples = 10;

/// What a recording's events allow.
struct Method {
  std::string_view mode;                ///< "", ":u" or ":k".
  std::vector<const Family*> families;  ///< Those whose level 1 was measured; or else only the plain one.

  [[nodiscard]] bool is_plain() const { return families.front() == &plain_family(); }
  [[nodiscard]] bool has_smt() const;
};
/// Nothing if there are no cycles in that mode. Only the rates' names matter.
std::optional<Method> method_for(std::span<const Rate> rates, std::string_view mode);
/// Of the mode that has top-down events, or of several such the one with most cycles.
std::optional<Method> method_for(std::span<const Rate> rates);

/// How many of the row's cycles passed on the method's cores while its events were being counted.
double clocked_cycles(std::span<const Rate> rates, const Method& method);

enum class Depth : std::uint8_t { level1, level2 };
/// Nothing if the row has too few samples. Several families count by their parts of its cycles.
std::optional<SlotSplit> measure_split(std::span<const Rate> rates, const Method& method, Depth depth);

/// The split of several rows together. A group's turns may hold more of one row than all of the time does, so
/// each row is measured by itself, and weighed by its cycles. Nothing if over a fifth of those have too few
/// samples; less than that widens the margins.
std::optional<SlotSplit> measure_together(std::span<const std::vector<Rate>> rows, const Method& method);

/// With this part of its samples astray, a row's shares are those of its neighbourhood.
inline constexpr double kMostStrayed = 0.5;

/// Samples skid across calls and returns, so a function that has many of them holds some of its neighbours'
/// slots. Returns the part of its samples that may be theirs. Below kMostStrayed, it widens each share by
/// what they could have added or thinned.
double allow_for_skid(SlotSplit& split, std::span<const Rate> rates, const Method& method);

/// Adds level 1, in each mode in which it was measured.
void add_level1_metrics(std::span<const Rate> rates, Metrics& metrics);

}  // namespace pmc::events::topdown
