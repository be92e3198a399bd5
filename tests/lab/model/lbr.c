// SPDX-License-Identifier: GPL-2.0-or-later
// Skylake's last-branch records: a ring of the latest taken branches.
#include "model.h"

enum {
  SELECT = 0x1c8,
  TOP = 0x1c9,
  DEBUG_CONTROL = 0x1d9,
  FROM_0 = 0x680,
  TO_0 = 0x6c0,
  INFO_0 = 0xdc0,
};

#define DEBUG_RECORD BIT_ULL(0)
#define DEBUG_FREEZE_ON_PMI BIT_ULL(11)
#define DEBUG_UNMODELLED (BIT_ULL(1) | MAKE_64BIT_MASK(6, 5) | MAKE_64BIT_MASK(12, 4))

#define OMIT_KERNEL BIT_ULL(0)
#define OMIT_USER BIT_ULL(1)
#define OMIT_KIND(kind) BIT_ULL(2 + (kind))
#define AS_CALL_STACK BIT_ULL(9)

#define INFO_CYCLES MAKE_64BIT_MASK(0, 16)
#define INFO_TRANSACTION MAKE_64BIT_MASK(61, 2)
#define INFO_MISPREDICTED BIT_ULL(63)

enum { CALL_BYTES = 5 };

Register lbr_register(Pmu* pmu, uint32_t address) {
  Lbr* lbr = &pmu->lbr;
  if (!pmu->design.lbr) {
    return (Register){.kind = MSR_FOREIGN};
  }
  switch (address) {
    case SELECT:
      return (Register){MSR_PLAIN, &lbr->select, MAKE_64BIT_MASK(0, 10)};
    case TOP:
      return (Register){MSR_PLAIN, &lbr->top, LBR_DEPTH - 1};
    case DEBUG_CONTROL:
      return (Register){MSR_PLAIN, &lbr->debug_control, DEBUG_RECORD | DEBUG_FREEZE_ON_PMI, DEBUG_UNMODELLED};
    case FROM_0 ... FROM_0 + LBR_DEPTH - 1:
      return (Register){MSR_PLAIN, &lbr->from[address - FROM_0], UINT64_MAX};
    case TO_0 ... TO_0 + LBR_DEPTH - 1:
      return (Register){MSR_PLAIN, &lbr->to[address - TO_0], UINT64_MAX};
    case INFO_0 ... INFO_0 + LBR_DEPTH - 1:
      return (Register){MSR_PLAIN, &lbr->info[address - INFO_0],
                        INFO_CYCLES | INFO_TRANSACTION | INFO_MISPREDICTED};
    default:
      return (Register){.kind = MSR_FOREIGN};
  }
}

bool lbr_enabled(const Pmu* pmu) {
  return pmu->lbr.debug_control & DEBUG_RECORD;
}

// From version 4 on, the enable bit stays set and a status bit holds the records until it is cleared.
void lbr_freeze(Pmu* pmu) {
  if (pmu->lbr.debug_control & DEBUG_FREEZE_ON_PMI) {
    pmu->global_status |= STATUS_LBR_FROZEN;
  }
}

// The privilege that counts is the one that the branch ends in, which the CPU has by now.
static bool wanted(CPUX86State* env, BranchKind kind) {
  const Pmu* pmu = pmu_of(env);
  uint64_t omit = OMIT_KIND(kind) | (env->hflags & HF_CPL_MASK ? OMIT_USER : OMIT_KERNEL);
  return lbr_enabled(pmu) && !(pmu->global_status & STATUS_LBR_FROZEN) && !(pmu->lbr.select & omit);
}

static void push(CPUX86State* env, uint64_t from, uint64_t to, bool mispredicted) {
  Lbr* lbr = &pmu_of(env)->lbr;
  uint64_t now = pmu_cycles(env);
  lbr->top = (lbr->top + 1) % LBR_DEPTH;
  lbr->from[lbr->top] = from;
  lbr->to[lbr->top] = to;
  lbr->info[lbr->top] = MIN(now - lbr->recorded_at, INFO_CYCLES) | (mispredicted ? INFO_MISPREDICTED : 0);
  lbr->recorded_at = now;
}

static void pop(Lbr* lbr) {
  lbr->from[lbr->top] = lbr->to[lbr->top] = lbr->info[lbr->top] = 0;
  lbr->top = (lbr->top + LBR_DEPTH - 1) % LBR_DEPTH;
}

void lbr_record_near(CPUX86State* env, uint32_t did) {
  Lbr* lbr = &pmu_of(env)->lbr;
  BranchKind kind = branch_kind_of(did);
  if (!wanted(env, kind)) {
    return;
  }
  uint64_t from = env->pmu_inline[INLINE_ADDRESS];
  uint64_t to = env->pmu_inline[INLINE_TARGET];
  bool as_stack = lbr->select & AS_CALL_STACK;
  bool never_returns = kind == BRANCH_CALL && to == from + CALL_BYTES;  // It only reads its own address.
  if (as_stack && kind == BRANCH_RETURN) {
    pop(lbr);
  } else if (!(as_stack && never_returns)) {
    push(env, from, to, did & DID_MISPREDICT);
  }
}

void pmu_interrupted(CPUX86State* env, uint64_t from) {
  if (wanted(env, BRANCH_FAR)) {
    push(env, from, env->eip, false);
  }
}
