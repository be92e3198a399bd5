// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/jit/jit_piece.h"

#include <algorithm>

#include "base/text/name_length.h"

namespace pmc::code {

bool Trampolines::is_valid() const {
  return stride != 0 && rules.size() <= kMostRulesOfJitCode &&
         std::ranges::all_of(rules, [](const JitRule& each) {
           return pmcs_unwind_rule_is_valid(&each.rule, PMCS_GENERAL_REGISTERS);
         });
}

bool is_answer_to(const JitRequest& request, const JitPiece& piece) {
  if (piece.flaw > JitFlaw::long_line || piece.entries.size() > kJitPieceEntries ||
      piece.names.size() > kJitPieceBytes + text::kMaxNameLength)
    return false;
  std::uint64_t position = request.from;
  std::size_t names = 0;
  for (const JitEntry& entry : piece.entries) {
    if (entry.end <= position || entry.size == 0 || entry.name_size > text::kMaxNameLength) return false;
    position = entry.end;
    names += entry.name_size;
  }
  for (std::size_t i = 0; i < piece.rules.size(); ++i) {
    const JitRule& each = piece.rules[i];
    if (each.entry >= piece.entries.size() || (i > 0 && each.entry < piece.rules[i - 1].entry) ||
        (i >= kMostRulesOfJitCode && each.entry == piece.rules[i - kMostRulesOfJitCode].entry) ||
        !pmcs_unwind_rule_is_valid(&each.rule, PMCS_GENERAL_REGISTERS))
      return false;
  }
  // A piece that stops early must be full, or a file could be made to cost a request for each byte.
  const bool full =
      piece.entries.size() == kJitPieceEntries || piece.reached - request.from >= kJitPieceBytes;
  return names == piece.names.size() && position <= piece.reached && piece.reached <= request.size &&
         (full || !piece.more);
}

}  // namespace pmc::code
