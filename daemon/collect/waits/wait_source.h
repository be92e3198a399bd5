// SPDX-License-Identifier: GPL-2.0-or-later
// Adds the event off-cpu to a source of the other events.
#pragma once

#include "collect/waits/hook.h"

namespace pmc::waits {

source::Settings without_waits(source::Settings settings);

/// The best hook that the perf source can have. `wanted` is the scope whose samples will be kept. Throws
/// Error.
std::unique_ptr<Hook> open_perf_hook(const source::Settings& settings, const source::Scope& wanted);

/// `others` samples without_waits(settings).
std::unique_ptr<source::Source> add_waits(std::unique_ptr<source::Source> others, std::unique_ptr<Hook> hook,
                                          const source::Settings& settings);

}  // namespace pmc::waits
