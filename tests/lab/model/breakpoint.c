// SPDX-License-Identifier: GPL-2.0-or-later
// Mends a race in QEMU that would make guests oops now and then.
//
// Linux patches its own code by way of a breakpoint. If one CPU translates that INT3 just as another
// overwrites it, QEMU keeps the stale translation, and the kernel later meets a breakpoint that it has
// forgotten. So an INT3 first checks that it is still there.
#include "model.h"

#include "exec/cpu_ldst.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "tcg/tcg.h"

enum { INT3 = 0xcc };

void helper_confirm_breakpoint(CPUX86State* env, target_ulong next_ip) {
  if (cpu_ldub_code(env, env->segs[R_CS].base + next_ip - 1) != INT3) {
    TranslationBlock* stale = tcg_tb_lookup(GETPC());
    cpu_restore_state(env_cpu(env), GETPC());
    tb_phys_invalidate(stale, -1);
    cpu_loop_exit_noexc(env_cpu(env));
  }
}
