// SPDX-License-Identifier: GPL-2.0-or-later
// The two formats in which runtimes announce their code. Both grow while they are read, so the
// parser takes what is whole and says where to go on.
#pragma once

#include "code/jit/jit_piece.h"
#include "code/tables/bytes.h"

namespace pmc::symbols {

struct PerfMapOptions {
  bool adds_newline = false;  ///< It is read as if one followed.
  int memory = -1;            ///< The process's, for the code of trampolines.
};

/// A perf map has lines of "START SIZE name" in hexadecimal, of which malformed ones are skipped.
code::JitPiece parse_jit_piece(const Bytes& file, code::JitFormat format, std::uint64_t from,
                               const PerfMapOptions& options = {});

}  // namespace pmc::symbols
