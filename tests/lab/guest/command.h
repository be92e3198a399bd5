// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "protocol.h"

// Runs a RUN request, passing on its output and the kernel's log, and returns its exit status as a
// shell would. What the command leaves in the background lives on. SIGCHLD must be blocked.
int command_run(struct Message* message, int kernel_log);
