// SPDX-License-Identifier: GPL-2.0-or-later
// How the perf source asks the kernel for an event.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>

#include "collect/source/source.h"

namespace pmc::source {

/// The prime nearest to `frequency`, so that sampling keeps step with no periodic work.
std::uint32_t nearest_prime(std::uint32_t frequency);

/// The most frames that the kernel follows by itself.
std::uint32_t deepest_call_chain();

/// Throws Error if a frequency that was asked for is more than the kernel allows.
void check_frequencies(const std::vector<Event>& events);

/// Attributes for one of the settings' events. In a trace the first leads a group of them all.
perf_event_attr sampling_attributes(const Settings& settings, const Event& event, const Encoding& encoding);

}  // namespace pmc::source
