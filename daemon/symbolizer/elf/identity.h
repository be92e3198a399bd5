// SPDX-License-Identifier: GPL-2.0-or-later
// What tells one file of code from every other. All may throw BadFile.
#pragma once

#include "base/model/frame.h"
#include "symbolizer/elf/elf_file.h"

namespace pmc::symbols {

/// As Module::identity: by its build ID and its contents, or else by its contents alone.
std::string identity_of(const ElfFile& file);
std::string identity_by_contents(const Bytes& file);

/// Whether the file holds the module's code, with or without the names that the module's file had.
bool holds_code_of(const ElfFile& file, const Module& module);

/// Whether the loaded sections of a debug file are the program's, as far as both tell.
bool has_same_layout(const ElfFile& debug, const ElfFile& program);

}  // namespace pmc::symbols
