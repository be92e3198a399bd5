// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "collect/waits/hook.h"

namespace pmc::waits {

/// The hook that needs only perf_event_open: a record of every switch, and the stacks of some as they begin.
/// `why` follows "since" in its note. Throws Error.
std::unique_ptr<Hook> open_record_hook(const source::Settings& settings, const std::string& why);

}  // namespace pmc::waits
