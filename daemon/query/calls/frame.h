// SPDX-License-Identifier: GPL-2.0-or-later
// The frames of call trees and exports, and how they are named so that different code never has one label.
#pragma once

#include <string>
#include <vector>

#include "base/model/trie.h"
#include "code/lines/source_location.h"
#include "query/hit.h"

namespace pmc::query {

struct TreeFrame {
  enum class Kind : std::uint8_t {
    code,
    inlined,  ///< Into the frame above it.
    owner,
    remark,  ///< Such as "[truncated]".
  };

  Kind kind = Kind::remark;
  std::string function;  ///< Or the module's, owner's or remark's name.
  std::string module;    ///< Its path, where two different files have one name. Of an owner, its key.
  // Those of the first hit that had the frame. They live as long as the History.
  const Module* origin = nullptr;
  const Code* code = nullptr;  ///< Null if the frame stands for a whole module.
  std::uint64_t offset = 0;
  lines::Line line;
  std::string before;  ///< What a label has before the name: "pid ".
  std::string tag;     ///< What tells it from other functions of its name: " [net/util.c]".
  std::string after;   ///< The address or line, if the detail has one.

  [[nodiscard]] std::string name() const { return function + tag; }
  [[nodiscard]] std::string label() const { return before + function + tag + after; }
  /// Whether it is a function that its build and its start identify, and not its name alone.
  [[nodiscard]] bool has_fixed_start() const;
};

/// Gives the path as their module to the frames of different files that have one name.
void tell_files_apart(std::vector<TreeFrame>& frames);

/// Gives namesakes their tags, in all builds of their module.
void tell_functions_apart(std::vector<TreeFrame>& frames, bool reads_files);

/// For formats whose readers go by names alone: tags with their module the functions whose name
/// another module has below the same owners. A program keeps its plain names among libraries.
void tag_with_modules(std::vector<TreeFrame>& frames, const Trie& trie);

}  // namespace pmc::query
