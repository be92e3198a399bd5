// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "symbolizer/operations.h"

namespace pmc::symbolizer {

/// Enters the sandbox, and serves calls until the client closes the socket. It returns, with an exit status,
/// only if no client started this process.
int run_worker(const Operations& operations);

}  // namespace pmc::symbolizer
