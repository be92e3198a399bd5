// SPDX-License-Identifier: GPL-2.0-or-later
// The daemon's answer to requests on its control socket.
#pragma once

#include <string>

#include "pmcd/supervisor.h"

namespace pmc::pmcd {

/// What the status says beside sampling and the store. Those that are empty come out as null.
struct Surroundings {
  std::string listen;
  std::string config;
  std::string reload_problem;
};

std::string status_json(const Supervisor::Status& status, const store::Archive& archive,
                        const Surroundings& surroundings);

}  // namespace pmc::pmcd
