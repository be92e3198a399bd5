// SPDX-License-Identifier: GPL-2.0-or-later
// Brings the counters up to date, and turns their overflows into NMIs.
#include "model.h"

#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "hw/i386/apic_internal.h"
#include "qemu/main-loop.h"

#define UNLIMITED BIT_ULL(60)

void pmu_request_nmi(Pmu* pmu, Counter* counter) {
  if (pmu->design.drops_nmis) {
    return;
  }
  if (!pmu->design.nmi_delay) {
    pmu->nmi_due = true;
  } else if (!counter->nmi_in) {
    counter->nmi_in = pmu->design.nmi_delay;
  }
}

static void advance(Pmu* pmu, unsigned index, uint64_t amount) {
  Counter* counter = &pmu->counters[index];
  if (counter->event.divisor > 1) {
    amount += counter->phase;
    counter->phase = amount % counter->event.divisor;
    amount /= counter->event.divisor;
  }
  counter->value += amount;
  if (counter->value > counter_mask(pmu) && index < MAX_COUNTERS) {
    counter->value &= counter_mask(pmu);
    counter->armed = counter->precise;
    pmu->global_status |= global_bit(index);
    if (counter->interrupts) {
      pmu_request_nmi(pmu, counter);
    }
  }
  if (counter->armed && counter->value) {
    counter->armed = false;
    pmu->pebs.due |= counter->precise ? BIT(index) : 0;
  }
}

static void age(uint64_t* nmi_in, bool* due, uint64_t cycles) {
  if (*nmi_in) {
    *nmi_in -= MIN(*nmi_in, cycles);
    *due |= *nmi_in == 0;
  }
}

// A delayed NMI arrives whatever has become of its counter since.
static void age_delayed_nmis(Pmu* pmu, uint64_t cycles) {
  for (unsigned i = 0; i < MAX_COUNTERS; i++) {
    age(&pmu->counters[i].nmi_in, &pmu->nmi_due, cycles);
  }
  age(&pmu->ibs.nmi_in, &pmu->ibs.nmi_due, cycles);
}

static void find_edges(const Pmu* pmu, Context* context, CycleKind kind) {
  FOR_EACH_COUNTER(i, pmu->asserts[kind] & ~context->asserted & context->counting) {
    context->extras[i]++;
  }
  context->asserted = pmu->asserts[kind];
}

// The cycles that the pipeline has not reported were plain.
static void find_edges_until(const Pmu* pmu, Context* context, uint64_t cycle) {
  if (context->edges_known < cycle) {
    find_edges(pmu, context, CYCLE_PLAIN);
  }
}

// The context's next cycles, which are not yet off its budget, are of this kind.
void pmu_tally(CPUX86State* env, unsigned index, CycleKind kind, unsigned cycles) {
  Pmu* pmu = pmu_of(env);
  Context* context = &pmu->contexts[index];
  if (unlikely(pmu->edge_detectors & context->counting)) {
    uint64_t now = context->granted - *budget_of(env, index);
    find_edges_until(pmu, context, now);
    find_edges(pmu, context, kind);
    context->edges_known = now + cycles;
  }
  FOR_EACH_COUNTER(i, pmu->watchers[kind] & context->counting) {
    const uint8_t* amounts = pmu->counters[i].event.amounts;
    if (!(pmu->edge_detectors & BIT(i))) {
      context->extras[i] += (amounts[kind] - amounts[CYCLE_PLAIN]) * (int64_t)cycles;
    }
    if (unlikely(context->extras[i] >= context->limits[i])) {
      pmu_end_budgets(env);
    }
  }
}

static void catch_up_context(Pmu* pmu, unsigned index, int64_t budget) {
  Context* context = &pmu->contexts[index];
  uint64_t cycles = context->granted - budget;
  if (!cycles) {
    return;
  }
  pmu->instructions += cycles - context->stalls;
  pmu->cycles += cycles << pmu->shares_core;
  qatomic_set(&context->totals.cycles_alone, context->totals.cycles_alone + (pmu->shares_core ? 0 : cycles));

  age_delayed_nmis(pmu, cycles);
  find_edges_until(pmu, context, cycles);
  FOR_EACH_COUNTER(i, context->counting) {
    uint64_t plain = pmu->edge_detectors & BIT(i) ? 0 : pmu->counters[i].event.amounts[CYCLE_PLAIN];
    advance(pmu, i, plain * cycles + context->extras[i]);
    context->extras[i] = 0;
  }
  context->granted = budget;
  context->stalls = 0;
  context->edges_known = 0;
}

static void catch_up_with_sibling(CPUX86State* env) {
  Pmu* pmu = pmu_of(env);
  for (unsigned context = 0; context < CONTEXT_COUNT; context++) {
    ThreadTotals news = smt_take_siblings_news(env, context);
    FOR_EACH_COUNTER(i, pmu->contexts[context].counting) {
      if (pmu->counters[i].any_thread) {
        advance(pmu, i, smt_any_thread_amount(pmu->counters[i].selection, news));
      }
    }
  }
  if (smt_has_changed(env)) {
    pmu->shares_core = !pmu->shares_core;
    pmu_decode_controls(pmu);
  }
}

// All so far, without catching up.
uint64_t pmu_cycles(CPUX86State* env) {
  uint64_t cycles = pmu_of(env)->cycles;
  for (unsigned context = 0; context < CONTEXT_COUNT; context++) {
    cycles += (pmu_of(env)->contexts[context].granted - *budget_of(env, context)) << pmu_of(env)->shares_core;
  }
  return cycles;
}

// Must be followed by pmu_set_budgets before the guest runs on.
void pmu_catch_up(CPUX86State* env) {
  Pmu* pmu = pmu_of(env);
  uint64_t cycles = pmu->cycles;
  uint64_t instructions = pmu->instructions;
  for (unsigned context = 0; context < CONTEXT_COUNT; context++) {
    catch_up_context(pmu, context, *budget_of(env, context));
  }
  if (ibs_enabled(pmu)) {
    ibs_advance(env, pmu->cycles - cycles, pmu->instructions - instructions);
  }
  if (pmu->design.smt) {
    catch_up_with_sibling(env);
  }
}

// Limits a context to its share of what is left until this counter overflows. Returns a limit on its cycles.
static uint64_t limit_by(const Pmu* pmu, unsigned index, Context* context) {
  const Counter* counter = &pmu->counters[index];
  context->limits[index] = UNLIMITED;
  if (index >= MAX_COUNTERS) {
    return UNLIMITED;
  }
  uint64_t counts = counter->armed ? 1 : counter_mask(pmu) - counter->value + 1;
  uint64_t left = counts * counter->event.divisor - counter->phase;
  uint64_t share = MAX(left / ctpop32(counter->contexts), 1);
  if (counter->event.amounts[CYCLE_PLAIN]) {
    return DIV_ROUND_UP(share, counter->fastest);
  }
  context->limits[index] = share;
  return UNLIMITED;
}

void pmu_set_budgets(CPUX86State* env) {
  Pmu* pmu = pmu_of(env);
  uint64_t most = MIN(MAX(ibs_cycles_left(pmu) / CONTEXT_COUNT, 1), pmu->design.smt ? SMT_BUDGET : UNLIMITED);
  for (const Counter* counter = pmu->counters; counter < pmu->counters + MAX_COUNTERS; counter++) {
    if (counter->nmi_in) {
      most = MIN(most, counter->nmi_in);
    }
  }
  if (pmu->nmi_due || pmu->pebs.due || pmu->ibs.nmi_due) {
    most = 0;
  }
  for (unsigned index = 0; index < CONTEXT_COUNT; index++) {
    Context* context = &pmu->contexts[index];
    uint64_t cycles = most;
    FOR_EACH_COUNTER(i, context->counting) {
      cycles = MIN(cycles, limit_by(pmu, i, context));
    }
    context->granted = *budget_of(env, index) = cycles;
  }
}

// Has helper_pmu_budget_spent run before the next instruction.
void pmu_end_budgets(CPUX86State* env) {
  for (unsigned context = 0; context < CONTEXT_COUNT; context++) {
    pmu_of(env)->contexts[context].granted -= *budget_of(env, context);
    *budget_of(env, context) = 0;
  }
}

// Call this only where the current block ends without chaining to the next (WRMSR, IRET, an
// interrupt), or blocks with and without counting would be chained together for good.
void pmu_choose_translation(CPUX86State* env) {
  const Pmu* pmu = pmu_of(env);
  bool tracing = lbr_enabled(pmu) || pebs_enabled(pmu) || ibs_enabled(pmu);
  bool counting = tracing || pmu->enabled || pmu->nmi_due || pmu->nmi.active || pmu->ibs.nmi_due ||
                  pmu->ibs.nmi_in || pmu->pebs.due || smt_sibling_counts(env);
  for (unsigned i = 0; i < MAX_COUNTERS; i++) {
    counting |= pmu->counters[i].nmi_in != 0;
  }
  env->hflags &= ~(HF_PMU_MASK | HF_PMU_TRACE_MASK);
  env->hflags |= (counting ? HF_PMU_MASK : 0) | (tracing ? HF_PMU_TRACE_MASK : 0);
}

void pmu_raise_nmi(CPUX86State* env) {
  CPUState* cpu = env_cpu(env);
  cpu->can_do_io = 1;  // Under -icount, QEMU otherwise refuses an interrupt in mid-block.
  qemu_mutex_lock_iothread();
  cpu_interrupt(cpu, CPU_INTERRUPT_NMI);
  qemu_mutex_unlock_iothread();
}

static bool sends_nmi(uint32_t entry) {
  return !(entry & APIC_LVT_MASKED) && extract32(entry, 8, 3) == APIC_DM_NMI;
}

// Passes the due interrupts through the local APIC, where a masked one is lost.
static bool deliver(CPUX86State* env) {
  Pmu* pmu = pmu_of(env);
  uint32_t* entry = &APIC_COMMON(env_archcpu(env)->apic_state)->lvt[APIC_LVT_PERFORM];
  bool overflow = pmu->nmi_due && sends_nmi(*entry);
  bool sample = pmu->ibs.nmi_due && sends_nmi(pmu->extended_lvt[EXTENDED_LVT_IBS]);
  if (pmu->nmi_due) {
    lbr_freeze(pmu);
  }
  pmu->nmi_due = pmu->ibs.nmi_due = false;
  if (overflow && !pmu->design.amd) {
    *entry |= APIC_LVT_MASKED;
  }
  if (overflow || sample) {
    pmu_raise_nmi(env);
  }
  return overflow || sample;
}

// Runs before an instruction that has already been taken off the budget.
void helper_pmu_budget_spent(CPUX86State* env) {
  int64_t* budget = budget_of(env, context_of(env->hflags));
  ++*budget;
  pmu_catch_up(env);
  if (pmu_of(env)->pebs.due) {
    // A record needs the registers, so give the instruction up. Its restart delivers what is due by then.
    --*budget;
    cpu_restore_state(env_cpu(env), GETPC());
    pebs_assist(env);
    pmu_set_budgets(env);
    cpu_loop_exit(env_cpu(env));
  }
  bool interrupted = deliver(env);
  pmu_set_budgets(env);
  --*budget;
  if (interrupted) {
    cpu_loop_exit_restore(env_cpu(env), GETPC());
  }
}

// The last instruction's record must not get the handler's registers.
void pmu_before_interrupt(CPUX86State* env) {
  if (pebs_enabled(pmu_of(env)) || pmu_of(env)->pebs.due) {
    pmu_catch_up(env);
    pebs_assist(env);
    pmu_set_budgets(env);
  }
}

void pmu_far_branch(CPUX86State* env) {
  pmu_interrupted(env, env->pmu_inline[INLINE_ADDRESS]);
  if (pebs_enabled(pmu_of(env))) {
    pmu_end_budgets(env);  // The next instruction may be on another context's budget.
  }
}

void pmu_abandon(CPUX86State* env, uint32_t block_flags) {
  if (block_flags & HF_PMU_MASK) {
    ++*budget_of(env, context_of(block_flags));
  }
}

// A halted CPU counts no cycles, but an NMI that is on its way still arrives.
void pmu_halt(CPUX86State* env) {
  pmu_catch_up(env);
  age_delayed_nmis(pmu_of(env), UNLIMITED);
  deliver(env);
  pmu_set_budgets(env);
}
