// SPDX-License-Identifier: GPL-2.0-or-later
// Finds, long after the run, the very build that a stored module was.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/model/frame.h"
#include "code/elf/debug_files.h"

namespace pmc::symbols {

/// For libdw or a disassembler, each file offers `bytes().fd()`, `layout()` and `contents()`.
struct Build {
  std::optional<ElfFile> code;  ///< The file that ran, or a copy with the same identity.
  DebugFile debug;              ///< Its separate debug file, which may be found without the code.
  std::string problem;          ///< If the file that ran was not found: "cause; remedy".
};

/// Tries the module's path, the build-ID trees under `debug_dirs` and /usr/lib/debug, the debug
/// link, and debuginfod if it is configured. A file of another build is never returned.
Build find_build(const Module& module, const std::vector<std::string>& debug_dirs);

}  // namespace pmc::symbols
