// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "collect/waits/hook.h"

namespace pmc::waits {

/// The nanoseconds that a hook adds to a switch, by two threads that take turns on one CPU. It
/// takes some tens of milliseconds, and the hook is off before and after.
double measure_switch_cost(Hook& hook);

}  // namespace pmc::waits
