// SPDX-License-Identifier: GPL-2.0-or-later
// A .dwp file, which holds the split DWARF of many units. libdw reads those only from 0.191 on.
#pragma once

#include <optional>
#include <string>

#include "symbolizer/elf/elf_file.h"

namespace pmc::lines {

/// The bytes of a .dwo file with the package's unit of this ID, if it has one. Throws symbols::BadFile.
std::optional<std::string> extract_split_unit(const symbols::ElfFile& package, std::uint64_t unit_id);

}  // namespace pmc::lines
