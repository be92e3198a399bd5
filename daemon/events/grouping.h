// SPDX-License-Identifier: GPL-2.0-or-later
// Which events count at the same time.
#pragma once

#include <cstdint>
#include <vector>

#include "base/model/event.h"
#include "events/probe.h"

namespace pmc::events {

/// Whether every type of core has counters for all of `events` at once.
bool fit_together(const std::vector<const Event*>& events, Probe& probe);

/// Sets each event's group, and returns the number of groups. Each event must fit alone. The two
/// events of a metric share a group where they can, so that both see the same stretch of work.
std::uint32_t assign_groups(std::vector<Event>& events, Probe& probe);

}  // namespace pmc::events
