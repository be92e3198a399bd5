// SPDX-License-Identifier: GPL-2.0-or-later
// Fetches files from debuginfod servers. code/symbolizer.h says how they are chosen.
#pragma once

#include <optional>
#include <string>

#include "code/elf/elf_file.h"

namespace pmc::code {

/// Whether there is a server.
bool debuginfod_configured();

enum class Artifact { debug_file, executable };

/// Asks the servers, for at most a minute. Refuses a file with another build ID.
std::optional<symbols::ElfFile> fetch_from_debuginfod(const std::string& build_id, Artifact artifact);

}  // namespace pmc::code
