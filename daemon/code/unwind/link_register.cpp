// SPDX-License-Identifier: GPL-2.0-or-later
#include "code/unwind/link_register.h"

#include <pmcsample/unwind_table.h>

namespace pmc::unwind {

bool link_holds_caller(const Code& code, uint64_t sp, uint64_t fp) {
  const auto* rule = code.rule();
  if (!rule || rule->kind != PMCS_FRAME_DIRECT) return false;
  if (rule->caller_pc.how == PMCS_SAVED_IN_BASE) return rule->caller_pc.base == PMCS_ARM64_LINK;
  // The record is on the stack, but the frame pointer does not point to it yet, or any more.
  return rule->base == PMCS_ARM64_SP && pmcs_rule_has_record(rule) &&
         fp != pmcs_arm64_true_sp(sp, fp) + rule->offset + rule->caller_fp.offset;
}

uint64_t signature_mask() {
#if defined(__aarch64__)
  // XPACLRI clears those bits of the link register, and does nothing on a CPU without signatures.
  constexpr uint64_t kUserBits = (uint64_t{1} << 55) - 1;
  uint64_t stripped = 0;
  asm("mov x30, %1; hint #7; mov %0, x30" : "=r"(stripped) : "r"(kUserBits) : "x30");
  return kUserBits ^ stripped;
#else
  return 0;
#endif
}

}  // namespace pmc::unwind
