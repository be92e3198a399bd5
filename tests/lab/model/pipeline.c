// SPDX-License-Identifier: GPL-2.0-or-later
// The caches, the divider and the branch predictor, and the cycles that they cost.
#include "model.h"

#include "exec/helper-proto.h"

static inline void spend(CPUX86State* env, unsigned index, CycleKind kind, unsigned cycles) {
  const Pmu* pmu = pmu_of(env);
  if (pmu->watchers[kind] & pmu->contexts[index].counting) {
    pmu_tally(env, index, kind, cycles);
  }
  *budget_of(env, index) -= cycles;
}

static inline void stall(CPUX86State* env, unsigned index, CycleKind kind, unsigned cycles) {
  spend(env, index, kind, cycles);
  pmu_of(env)->contexts[index].stalls += cycles;
}

// Moves the address's line to the front of its set, and says whether it was in the set.
static inline bool cache_hits(Cache* cache, uint64_t address) {
  uint64_t line = address >> CACHE_LINE_BITS;
  uint64_t* set = cache->lines[line % CACHE_SETS];
  uint64_t moving = line;
  for (unsigned way = 0; way < CACHE_WAYS; way++) {
    uint64_t found = set[way];
    set[way] = moving;
    if (found == line) {
      return true;
    }
    moving = found;
  }
  return false;
}

// Says whether it missed.
static inline bool access_memory(CPUX86State* env, unsigned index, CycleKind wait, uint64_t address) {
  if (cache_hits(&pmu_of(env)->contexts[index].data, address)) {
    return false;
  }
  stall(env, index, wait, CACHE_MISS_CYCLES);
  return true;
}

static inline bool mispredicts(Context* context, uint32_t did) {
  bool* predicted = &context->last_taken[did >> DID_SLOT_SHIFT];
  bool taken = did & DID_TAKE;
  if (branch_kind_of(did) != BRANCH_CONDITIONAL || *predicted == taken) {
    return false;
  }
  *predicted = taken;
  return true;
}

static void trace(CPUX86State* env, uint32_t did) {
  env->pmu_inline[INLINE_DID] |= did;
  if (did & DID_TAKE) {
    lbr_record_near(env, did);
  }
}

// Runs before an instruction that starts in another line than the one before it. Here and below, the
// instruction's own cycle is put back on the budget so that its waits come first.
void helper_pmu_fetch(CPUX86State* env, uint32_t context, target_ulong address) {
  env->pmu_inline[INLINE_FETCHED_LINES + context] = address >> CACHE_LINE_BITS;
  if (cache_hits(&pmu_of(env)->contexts[context].code, address)) {
    return;
  }
  ++*budget_of(env, context);
  stall(env, context, CYCLE_FETCH_MISS, 1);
  stall(env, context, CYCLE_FETCH_WAIT, FETCH_MISS_CYCLES - 1);
  --*budget_of(env, context);
  env->pmu_inline[INLINE_DID] |= DID_MISS_FETCH;
}

// Runs once an instruction can no longer fault, so one that restarts is counted once. A round of a REP
// instruction comes here twice, with its accesses and then with DID_REPEAT. Both describe the same cycle.
void helper_pmu_retire(CPUX86State* env, uint32_t did) {
  unsigned context = did & DID_CONTEXT_MASK;
  const int64_t* noted = env->pmu_inline;
  ++*budget_of(env, context);
  if ((did & DID_LOAD) && access_memory(env, context, CYCLE_LOAD_WAIT, noted[INLINE_LOAD_ADDRESS])) {
    did |= DID_MISS_LOAD;
  }
  if ((did & DID_STORE) && access_memory(env, context, CYCLE_STORE_WAIT, noted[INLINE_STORE_ADDRESS])) {
    did |= DID_MISS_STORE;
  }
  if (unlikely(did & DID_DIVIDE)) {
    stall(env, context, CYCLE_DIVIDE, DIVIDE_CYCLES);
  }
  if ((did & DID_BRANCH) && mispredicts(&pmu_of(env)->contexts[context], did)) {
    did |= DID_MISPREDICT;
  }
  if (did & DID_REPEAT) {
    stall(env, context, CYCLE_ROUND, 1);
  } else if ((did & DID_BRANCH) && branch_kind_of(did) == BRANCH_RETURN) {
    spend(env, context, did & DID_MISS_LOAD ? CYCLE_RETURN_WITH_MISS : CYCLE_RETURN, 1);
  } else {
    spend(env, context, (did >> DID_CYCLE_SHIFT) % CYCLE_ROUND, 1);
  }
  if (did & DID_MISPREDICT) {
    stall(env, context, CYCLE_WRONG_PATH, BRANCH_MISS_CYCLES - RECOVERY_CYCLES);
    stall(env, context, CYCLE_RECOVERY, RECOVERY_CYCLES);
    uint64_t* total = &pmu_of(env)->contexts[context].totals.recovery_cycles;
    qatomic_set(total, *total + RECOVERY_CYCLES);
  }
  if (unlikely(pmu_of(env)->design.smt) && (did & DID_BRANCH) && smt_has_changed(env)) {
    pmu_end_budgets(env);
  }
  if (unlikely(did & DID_TRACE)) {
    trace(env, did);
  }
}

void pmu_forget(CPUX86State* env) {
  for (unsigned index = 0; index < CONTEXT_COUNT; index++) {
    Context* context = &pmu_of(env)->contexts[index];
    context->code = context->data = (Cache){0};
    memset(context->last_taken, 0, sizeof context->last_taken);
  }
}
