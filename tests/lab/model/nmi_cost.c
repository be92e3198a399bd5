// SPDX-License-Identifier: GPL-2.0-or-later
// Measures each NMI from its entry to its IRET.
#include "model.h"

#include "lab_calls.h"

enum { LONGEST = 1 << 18 };  // A longer NMI is recorded as this many instructions.

// The NMIs of all CPUs since nmi_cost_take was last called.
static struct {
  GMutex lock;
  struct LabNmiCost totals;
  uint32_t by_length[LONGEST + 1];
} seen;

static uint64_t instructions_so_far(CPUX86State* env) {
  pmu_catch_up(env);
  pmu_set_budgets(env);
  return pmu_of(env)->instructions;
}

void pmu_nmi_entry(CPUX86State* env) {
  NmiInProgress* nmi = &pmu_of(env)->nmi;
  if (!nmi->active) {
    *nmi = (NmiInProgress){.active = true,
                           .return_ip = env->eip,
                           .return_sp = env->regs[R_ESP],
                           .instructions_before = instructions_so_far(env)};
    pmu_choose_translation(env);
  }
}

// A page fault within an NMI ends in an IRET too, so wait for the one that resumes the old code.
void pmu_iret(CPUX86State* env) {
  NmiInProgress* nmi = &pmu_of(env)->nmi;
  if (!nmi->active || env->eip != nmi->return_ip || env->regs[R_ESP] != nmi->return_sp) {
    return;
  }
  uint64_t length = instructions_so_far(env) - nmi->instructions_before;
  nmi->active = false;
  pmu_choose_translation(env);

  g_mutex_lock(&seen.lock);
  seen.totals.nmis++;
  seen.totals.register_accesses += nmi->register_accesses;
  seen.by_length[MIN(length, LONGEST)]++;
  g_mutex_unlock(&seen.lock);
}

struct LabNmiCost nmi_cost_take(void) {
  g_mutex_lock(&seen.lock);
  struct LabNmiCost cost = seen.totals;
  uint64_t no_longer = seen.by_length[0];
  while (2 * no_longer < cost.nmis) {
    no_longer += seen.by_length[++cost.median_instructions];
  }
  memset(&seen.totals, 0, sizeof seen.totals);
  memset(seen.by_length, 0, sizeof seen.by_length);
  g_mutex_unlock(&seen.lock);
  return cost;
}
