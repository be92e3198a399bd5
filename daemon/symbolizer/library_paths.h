// SPDX-License-Identifier: GPL-2.0-or-later
// Serves, through the client, the libraries that expect to use paths.
#pragma once

#include "code/worker/protocol.h"

namespace pmc::symbolizer {

/// Notes where a file from the client lies. libdw asks that of /proc/self/fd, to look beside the file.
void remember_path(const code::FileAnswer& answer);

/// Like open() for reading.
int open_through_client(const char* path) noexcept;

/// Like realpath().
char* resolve_through_client(const char* path, char* buffer) noexcept;

}  // namespace pmc::symbolizer
