// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>

#include "collect/source/source.h"

namespace pmc::source {

/// Samples through perf_event_open. Throws Error.
std::unique_ptr<Source> open_perf_source(const Settings& settings);

}  // namespace pmc::source
