// SPDX-License-Identifier: GPL-2.0-or-later
// What holds a row up, if its margins allow saying so. Every command judges by this.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/model/slots.h"

namespace pmc::query {

enum class Bound : std::uint8_t { work, memory, core, branches, frontend, unknown };
/// Scripts read these.
inline constexpr std::array kBoundNames{"work", "memory", "core", "branches", "frontend", "unknown"};
inline const char* name_of(Bound bound) {
  return kBoundNames.at(static_cast<std::size_t>(bound));
}

/// The slots that each verdict but `unknown` is about.
inline constexpr std::array kPartOfBound{SlotPart::retiring, SlotPart::memory, SlotPart::core,
                                         SlotPart::bad_speculation, SlotPart::frontend};
inline SlotPart part_of(Bound bound) {
  return kPartOfBound.at(static_cast<std::size_t>(bound));
}

/// A stall binds a row if it takes over this part of the slots that the sibling thread leaves.
inline constexpr double kLeastStall = 0.2;

/// Why a verdict is unknown.
enum class Doubt : std::uint8_t {
  none,
  few_samples,
  overlap,
  skid,
  plain_events,
  no_memory_events,
  lost_samples
};

struct Verdict {
  Bound bound = Bound::unknown;
  std::optional<SlotSplit> split;  ///< Nothing if the samples are too few.
  double strayed = 0;              ///< The part of its samples that may have skidded in from other code.
  Doubt doubt = Doubt::none;
  std::vector<Bound> candidates;  ///< The verdicts that its margins allow.
  /// How many times as long a recording would decide an unknown one; 0 if none would.
  std::size_t times_to_decide = 0;
};

/// Those that the margins allow. There is at least one.
std::vector<Bound> possible_bounds(const SlotSplit& split);

}  // namespace pmc::query
