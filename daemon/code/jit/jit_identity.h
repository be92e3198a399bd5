// SPDX-License-Identifier: GPL-2.0-or-later
// The identity of a runtime's module: "jit:PID:TIME:PROGRAM:MAP_SIZE:MAP_HASH". The last three, in
// hexadecimal, let a later reader be sure that a map belongs to it. They may be missing.
#pragma once

#include "code/jit/jit_follower.h"

namespace pmc::code {

struct JitIdentity {
  std::uint32_t pid = 0;
  std::uint64_t program = 0;  ///< As JitProcess::program_hash(); 0 if there is no proof.
  JitFollower::Extent map;

  static JitIdentity parse(std::string_view identity);
  [[nodiscard]] std::string text(WallTime now) const;
};

}  // namespace pmc::code
