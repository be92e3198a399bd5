// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "code/jit/jit_piece.h"
#include "code/worker/protocol.h"

namespace pmc::code {

template <>
inline constexpr bool kPlainBytes<JitEntry> = true;
template <>
inline constexpr bool kPlainBytes<JitRule> = true;
PMC_MESSAGE(JitRequest, format, from, size)
PMC_MESSAGE(JitPiece, entries, names, reached, more, flaw, last_is_unended, rules)

/// Asks for one piece of a perf map or a jitdump.
struct ParseJitRequest {
  static constexpr std::string_view kName = "parse-jit";
  static constexpr Limits kLimits{.queue = Queue::jit, .cpu = 2 * kSecond, .reply = 4 * kMebibyte};
  using Reply = JitPiece;

  Descriptor file;
  JitRequest part;
  Descriptor memory;  ///< The process's, if trampolines are to be read from it.

  [[nodiscard]] bool accepts(const Reply& piece) const { return is_answer_to(part, piece); }
};
PMC_MESSAGE(ParseJitRequest, file, part, memory)

PMC_MESSAGE(Trampolines, stride, rules)

struct FindTrampolinesRequest {
  static constexpr std::string_view kName = "find-trampolines";
  static constexpr Limits kLimits{.queue = Queue::jit, .cpu = 2 * kSecond, .reply = kMebibyte};
  using Reply = Trampolines;

  Descriptor memory;
  std::uint64_t start = 0;

  [[nodiscard]] static bool accepts(const Reply& found) { return found.is_valid(); }
};
PMC_MESSAGE(FindTrampolinesRequest, memory, start)

}  // namespace pmc::code
