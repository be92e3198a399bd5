// SPDX-License-Identifier: GPL-2.0-or-later
// The data cache and the branch predictor, and what their misses cost.
#include "model.h"

#include "exec/helper-proto.h"

static inline void count(CPUX86State* env, Context* context, Event event) {
  if (unlikely(++context->events[event] >= context->limits[event])) {
    pmu_end_budgets(env);
  }
}

static inline void stall(CPUX86State* env, unsigned context, unsigned cycles) {
  *budget_of(env, context) -= cycles;
  pmu_of(env)->contexts[context].stalls += cycles;
}

// Moves the address's line to the front of its set, and says whether it was in the set.
static inline bool cache_hits(Context* context, uint64_t address) {
  uint64_t line = address >> CACHE_LINE_BITS;
  uint64_t* set = context->lines[line % CACHE_SETS];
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
static inline bool access_memory(CPUX86State* env, unsigned index, Event kind, uint64_t address) {
  Context* context = &pmu_of(env)->contexts[index];
  count(env, context, kind);
  count(env, context, EVENT_ACCESSES);
  if (cache_hits(context, address)) {
    return false;
  }
  stall(env, index, CACHE_MISS_CYCLES);
  count(env, context, EVENT_MISSES);
  if (kind == EVENT_LOADS) {
    count(env, context, EVENT_LOAD_MISSES);
  }
  return true;
}

// Says whether it was mispredicted.
static inline bool branch(CPUX86State* env, unsigned index, uint32_t did) {
  Context* context = &pmu_of(env)->contexts[index];
  bool* predicted = &context->last_taken[did >> DID_SLOT_SHIFT];
  bool taken = did & DID_TAKE;
  count(env, context, EVENT_BRANCHES);
  if (branch_kind_of(did) != BRANCH_CONDITIONAL || *predicted == taken) {
    return false;
  }
  *predicted = taken;
  stall(env, index, BRANCH_MISS_CYCLES);
  count(env, context, EVENT_BRANCH_MISSES);
  return true;
}

static void trace(CPUX86State* env, uint32_t did) {
  env->pmu_inline[INLINE_DID] |= did;
  if (did & DID_TAKE) {
    lbr_record_near(env, did);
  }
}

// Runs once an instruction can no longer fault, so one that restarts is counted once.
void helper_pmu_retire(CPUX86State* env, uint32_t did) {
  unsigned context = did & DID_CONTEXT_MASK;
  if ((did & DID_LOAD) && access_memory(env, context, EVENT_LOADS, env->pmu_inline[INLINE_LOAD_ADDRESS])) {
    did |= DID_MISS_LOAD;
  }
  if ((did & DID_STORE) && access_memory(env, context, EVENT_STORES, env->pmu_inline[INLINE_STORE_ADDRESS])) {
    did |= DID_MISS_STORE;
  }
  if ((did & DID_BRANCH) && branch(env, context, did)) {
    did |= DID_MISPREDICT;
  }
  if (did & DID_REPEAT) {
    pmu_of(env)->contexts[context].stalls++;  // The round's cycle retired nothing.
  }
  if (unlikely(did & DID_TRACE)) {
    trace(env, did);
  }
}

void pmu_forget(Pmu* pmu) {
  for (Context* context = pmu->contexts; context < pmu->contexts + CONTEXT_COUNT; context++) {
    memset(context->lines, 0, sizeof context->lines);
    memset(context->last_taken, 0, sizeof context->last_taken);
  }
}
