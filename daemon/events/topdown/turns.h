// SPDX-License-Identifier: GPL-2.0-or-later
// How top-down events rotate. A function may run more in some turns than in others, so an event is set
// against the function's cycles in that event's own turns. Those are counted apart, as turn clocks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/model/event.h"

namespace pmc::events::topdown {

struct TurnClock {
  std::string name;
  std::size_t cycles = 0;      ///< The event whose samples it takes a part of.
  std::uint64_t groups = 0;    ///< A bit each.
  std::vector<unsigned> cpus;  ///< Sorted; empty for all.

  [[nodiscard]] bool runs_in(std::uint32_t group) const { return (groups >> group & 1U) != 0; }
};

/// For events that have their groups. There are none without terms, or if `cycles` itself rotates.
std::vector<TurnClock> turn_clocks(const std::vector<Event>& events);

/// The groups in the order of their turns, from group 0 on. Every share rests on level 1, so its groups
/// have about half of the turns.
std::vector<std::uint32_t> turn_order(const std::vector<Event>& events, std::uint32_t groups);

}  // namespace pmc::events::topdown
