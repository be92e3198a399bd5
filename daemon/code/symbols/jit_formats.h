// SPDX-License-Identifier: GPL-2.0-or-later
// The two formats in which runtimes announce their code. Both grow while they are read, so each
// parser takes what is whole and says where to go on.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "base/model/basics.h"
#include "code/tables/bytes.h"

namespace pmc::symbols {

struct JitCode {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string_view name;
  std::optional<Nanos> time;     ///< On CLOCK_MONOTONIC, if the format tells.
  std::uint64_t moved_from = 0;  ///< If not 0, it has the name of the code that lay there.
};
using JitSink = std::function<void(const JitCode&)>;

/// Lines of "START SIZE name" in hexadecimal. Malformed lines are skipped.
std::uint64_t parse_perf_map(const Bytes& file, std::uint64_t from, const JitSink& sink);

/// Throws BadFile if the header or a record's length is malformed.
std::uint64_t parse_jitdump(const Bytes& file, std::uint64_t from, const JitSink& sink);

}  // namespace pmc::symbols
