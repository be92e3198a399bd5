// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the file of a module that was stored before its names were, if it is still the file that ran.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/os/fd.h"
#include "code/symbolizer.h"

namespace pmc::code {

/// The provisional identity of a file that has not been read. No write to the file leaves it unchanged, since
/// it holds the time of the last change, which users cannot set.
std::string inode_identity(const struct stat& status);
bool has_inode_identity(const Module& module);

/// Loads the file at `place`, an O_PATH descriptor, unless it is not the one that the module's identity
/// names. `root` and `deadline` are as for Symbolizer::load(). It may block.
std::optional<LoadedFile> load_stored_file(Symbolizer& symbolizer, TableId id, const Module& module,
                                           const os::Fd& place, int root, Nanos deadline = INT64_MAX);

}  // namespace pmc::code
