// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "collect/source/device.h"
#include "collect/waits/hook.h"

namespace pmc::waits {

using SharedWaits = std::shared_ptr<std::vector<EndedWait>>;

/// The module's hook, in a session that is configured. Whoever drains its rings adds to `decoded`. Throws
/// Error.
std::unique_ptr<Hook> open_module_hook(std::shared_ptr<source::Device> device, SharedWaits decoded);

}  // namespace pmc::waits
