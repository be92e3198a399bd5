// SPDX-License-Identifier: GPL-2.0-or-later
// One level of a stack, as trees and exports show it.
#pragma once

#include <string>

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
};

}  // namespace pmc::query
