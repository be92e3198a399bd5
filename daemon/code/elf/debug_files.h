// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the separate debug file of one build.
#pragma once

#include <optional>
#include <string>
#include <vector>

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

}  // namespace pmc::symbols
