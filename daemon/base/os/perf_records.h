// SPDX-License-Identifier: GPL-2.0-or-later
// Asking perf_event_open for branch records and precise samples.
#pragma once

#include <linux/perf_event.h>

#include "base/model/event.h"

namespace pmc::os {

/// Adds to sampling attributes what makes their samples precise, if the encoding is.
void ask_for_precision(perf_event_attr& attributes, const Encoding& encoding);

/// Adds the branches of the modes that the attributes count in.
void ask_for_branches(perf_event_attr& attributes);

/// The encoding of the event that has to lead this one's group.
Encoding leader_of(const Encoding& encoding);

}  // namespace pmc::os
