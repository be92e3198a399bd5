// SPDX-License-Identifier: GPL-2.0-or-later
// Gathers what one compilation unit says of a source file.
#pragma once

#include "code/lines/source_location.h"
#include "symbolizer/lines/source_paths.h"

namespace pmc::lines {

/// `entries` is the unit itself or, for a skeleton, its split unit.
SourceFacts read_facts(Dwarf_Die* unit, Dwarf_Die* entries, const std::string& path, SourcePaths& paths);

}  // namespace pmc::lines
