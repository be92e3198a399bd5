// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the files of one build: its debug file and, long after the run, the very file that ran.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/model/frame.h"
#include "code/elf/elf_file.h"

namespace pmc::symbols {

struct DebugQuery {
  std::string build_id;                 ///< In hexadecimal; may be empty.
  const ElfFile* code = nullptr;        ///< For its debug link; may be null.
  std::string path;                     ///< Where the code was seen.
  int root = -1;                        ///< The root folder of a process that ran it, if that is at hand.
  std::vector<std::string> debug_dirs;  ///< Searched before /usr/lib/debug.
};

struct DebugFile {
  std::optional<ElfFile> file;
  std::string refused;  ///< A file that was in the right place and belongs to another build.
};

/// Looks in the build-ID trees, then follows the debug link. In folders that the code's owner may
/// control, no symbolic link is followed and only files that the owner can read are used.
DebugFile find_debug_file(const DebugQuery& query);

/// The file, if it can be read and is ELF.
std::optional<ElfFile> try_elf(os::Fd file);

struct Build {
  std::optional<ElfFile> code;  ///< The file that ran, or a copy with the same identity.
  DebugFile debug;              ///< Its separate debug file, which may be found without the code.
  std::string problem;          ///< If the file that ran was not found: "cause; remedy".
};

/// Tries the module's path, the build-ID trees under `debug_dirs` and /usr/lib/debug, the debug
/// link, and debuginfod if it is configured. A file of another build is never returned.
Build find_build(const Module& module, const std::vector<std::string>& debug_dirs);

}  // namespace pmc::symbols
