// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <memory>

#include "collect/source/device.h"
#include "collect/source/source.h"

namespace pmc::source {

/// Samples through one of the module's backends. On success the source keeps `device`. Throws
/// Error if the backend refuses, and then the session is free to try another.
std::unique_ptr<Source> open_kmod_source(const std::shared_ptr<Device>& device, pmcs_backend_id backend,
                                         const Settings& settings);

}  // namespace pmc::source
