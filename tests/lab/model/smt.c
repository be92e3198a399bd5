// SPDX-License-Identifier: GPL-2.0-or-later
// Two threads of a core. While both are awake they get its cycles by turns, so each cycle of a thread's own
// is followed by one that goes to its sibling (events.c). Only this file reads another CPU's state.
#include "model.h"

static CPUState* sibling_of(CPUX86State* env) {
  return qemu_get_cpu(env_cpu(env)->cpu_index ^ 1);
}

// There is none while the CPUs are being made.
static Pmu* siblings_pmu(CPUX86State* env) {
  CPUState* sibling = pmu_of(env)->design.smt ? sibling_of(env) : NULL;
  return sibling ? pmu_of(sibling->env_ptr) : NULL;
}

bool smt_has_changed(CPUX86State* env) {
  return siblings_pmu(env) && !qatomic_read(&sibling_of(env)->halted) != pmu_of(env)->shares_core;
}

bool smt_sibling_counts(CPUX86State* env) {
  const Pmu* sibling = siblings_pmu(env);
  return sibling && qatomic_read(&sibling->enabled);
}

static uint64_t news(uint64_t* seen, const uint64_t* total) {
  uint64_t before = *seen;
  *seen = qatomic_read(total);
  return *seen - before;
}

ThreadTotals smt_take_siblings_news(CPUX86State* env, unsigned context) {
  const Pmu* sibling = siblings_pmu(env);
  if (!sibling) {
    return (ThreadTotals){0};
  }
  const ThreadTotals* totals = &sibling->contexts[context].totals;
  ThreadTotals* seen = &pmu_of(env)->contexts[context].siblings_totals;
  return (ThreadTotals){news(&seen->cycles_alone, &totals->cycles_alone),
                        news(&seen->recovery_cycles, &totals->recovery_cycles)};
}

// Intel lists the any-thread bit for these events only.
uint64_t smt_any_thread_amount(uint64_t selection, ThreadTotals news) {
  switch (selection) {
    case 0x003c:
    case 0x013c:
      return news.cycles_alone;  // This thread has counted those in which both were awake.
    case 0x010d:
      return news.recovery_cycles;
    default:
      return 0;
  }
}
