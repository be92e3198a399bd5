// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the files of one build: its debug file and, long after the run, the very file that ran.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/model/frame.h"
#include "code/worker/protocol.h"
#include "symbolizer/elf/elf_file.h"

namespace pmc::symbols {

/// Where files come from: in a worker, symbolizer::ask_client.
using FileSource = std::function<code::FileAnswer(const code::FileRequest&)>;

struct DebugFile {
  std::optional<ElfFile> file;
  std::string refused;  ///< A file that was in the right place and belongs to another build.
};

/// Looks in the build-ID trees, then follows the debug link of `code`, which may be null. `build_id` is in
/// hexadecimal, and may be empty.
DebugFile find_debug_file(const std::string& build_id, const ElfFile* code, const FileSource& source);

/// The file, if it can be read and is ELF.
std::optional<ElfFile> try_elf(os::Fd file);

struct Build {
  std::optional<ElfFile> code;  ///< The file that ran, or a copy with the same identity.
  DebugFile debug;              ///< Its separate debug file, which may be found without the code.
  std::string problem;          ///< If the file that ran was not found: "cause; remedy".
};

/// Tries the module's path, the build-ID trees, the debug
/// link, and debuginfod if it is configured. A file of another build is never returned.
Build find_build(const Module& module, const FileSource& source);

}  // namespace pmc::symbols
