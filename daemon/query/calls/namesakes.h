// SPDX-License-Identifier: GPL-2.0-or-later
// Frames are gathered by identity. This names them so that different code never has one label, and
// finds those that are the same code in several builds of one file.
#pragma once

#include <string>
#include <vector>

#include "base/model/trie.h"
#include "query/calls/frame.h"

namespace pmc::query {

/// Whether a function's start says which one it is. Generated code moves, and is known by its name.
bool is_known_by_start(const Code& code);

/// Whether a pattern of --function names the code, with or without a tag such as " [net/util.c]".
bool is_named_by(const std::string& pattern, const Code& code);

/// Gives the path as their module to the frames of different files that have one name.
void tell_files_apart(std::vector<TreeFrame>& frames);

/// Tags the functions whose name one build has twice: with their source file, if `read_files` allows
/// looking for it and that settles it, and otherwise with their start.
void tell_functions_apart(std::vector<TreeFrame>& frames, bool read_files);

/// For each frame, the first one that has its label and module and, with `builds`, its build.
std::vector<std::uint32_t> first_alike(const std::vector<TreeFrame>& frames, bool builds);

/// For formats whose readers go by names alone: tags with their module the functions whose name
/// another module has below the same owners. A program keeps its plain names among libraries.
void tag_with_modules(std::vector<TreeFrame>& frames, const Trie& trie);

}  // namespace pmc::query
