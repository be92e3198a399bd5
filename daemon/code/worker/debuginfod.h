// SPDX-License-Identifier: GPL-2.0-or-later
// Fetches files from debuginfod servers. code/symbolizer.h says how they are chosen.
#pragma once

#include <string>

#include "base/os/fd.h"

namespace pmc::code {

/// Whether there is a server.
bool debuginfod_configured();

enum class Artifact { debug_file, executable };

/// Asks the servers, for at most a minute. A server may send anything, so a worker must check the build ID.
os::Fd fetch_from_debuginfod(const std::string& build_id, Artifact artifact);

}  // namespace pmc::code
