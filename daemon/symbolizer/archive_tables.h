// SPDX-License-Identifier: GPL-2.0-or-later
// One table of each kind for all the libraries in an archive, by offsets in the archive.
#pragma once

#include <optional>

#include "code/tables/scratch.h"
#include "code/unwind/table.h"
#include "symbolizer/elf/archive.h"

namespace pmc::symbolizer {

/// Throws BadFile.
symbols::Bytes archive_name_table(std::span<const symbols::ArchiveMember> members, std::uint64_t archive_size,
                                  const symbols::WorkFile& work_file);
/// Throws Error.
std::optional<unwind::Table> archive_unwind_table(std::span<const symbols::ArchiveMember> members);

}  // namespace pmc::symbolizer
