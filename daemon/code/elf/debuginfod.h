// SPDX-License-Identifier: GPL-2.0-or-later
// Fetches files from debuginfod servers, which thereby learn the build IDs of what runs here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "code/elf/elf_file.h"

namespace pmc::symbols {

/// Throws UsageError unless these are URLs, with blanks between.
void check_debuginfod_servers(const std::string& urls);

/// Makes these the servers, whatever DEBUGINFOD_URLS said. It must first be called before any thread
/// starts. A program that never calls it follows the variable, and says so once on standard error.
void set_debuginfod_servers(const std::vector<std::string>& urls);

/// Whether there is a server. Without one nothing is ever asked of the network.
bool debuginfod_configured();

/// A line that tells who is asked, without passwords.
std::string debuginfod_notice();

enum class Artifact { debug_file, executable };

/// Asks the servers, for at most a minute. Refuses a file with another build ID.
std::optional<ElfFile> fetch_from_debuginfod(const std::string& build_id, Artifact artifact);

}  // namespace pmc::symbols
