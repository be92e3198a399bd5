// SPDX-License-Identifier: GPL-2.0-or-later
// What the daemon does for each request on its control socket.
#pragma once

#include <string>

#include "service/supervisor.h"

namespace pmc::pmcd {

/// Carries out "status", "start", "stop" or "shutdown", and returns the status as JSON. For
/// "shutdown" it sets `ending`. Throws Error.
std::string serve_request(const std::string& request, bool may_control, service::Supervisor& supervisor,
                          const service::Archive& archive, bool& ending);

}  // namespace pmc::pmcd
