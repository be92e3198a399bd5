// SPDX-License-Identifier: GPL-2.0-or-later
// Adds counting to translated code.
#include "model.h"

#include "tcg/tcg-op.h"

#include "exec/helper-proto.h"

#include "exec/helper-gen.h"
#include "instrument.h"

// The instruction that this thread is translating.
static __thread struct {
  bool counted;
  bool traced;
  uint32_t did;
  uint32_t predictor_slot;
  uint64_t line;
} current;

static size_t inline_offset(unsigned index) {
  return offsetof(CPUX86State, pmu_inline) + index * sizeof(int64_t);
}

static void begin_trace(TCGv eip, int64_t past_eip) {
  TCGv address = tcg_temp_new();
  tcg_gen_addi_tl(address, eip, past_eip);
  tcg_gen_st_tl(address, cpu_env, inline_offset(INLINE_ADDRESS));
  tcg_temp_free(address);
  tcg_gen_st_i64(tcg_constant_i64(0), cpu_env, inline_offset(INLINE_DID));
}

static void fetch(unsigned context, TCGv eip, int64_t past_eip) {
  TCGv address = tcg_temp_new();
  tcg_gen_addi_tl(address, eip, past_eip);
  gen_helper_pmu_fetch(cpu_env, tcg_constant_i32(context), address);
  tcg_temp_free(address);
}

// A block can be entered from anywhere.
static void fetch_if_in_new_line(unsigned context, TCGv eip, int64_t past_eip) {
  TCGLabel* fetched = gen_new_label();
  TCGv line = tcg_temp_new();
  TCGv last = tcg_temp_new();
  tcg_gen_addi_tl(line, eip, past_eip);
  tcg_gen_shri_tl(line, line, CACHE_LINE_BITS);
  tcg_gen_ld_tl(last, cpu_env, inline_offset(INLINE_FETCHED_LINES + context));
  tcg_gen_brcond_tl(TCG_COND_EQ, line, last, fetched);
  tcg_temp_free(line);
  tcg_temp_free(last);
  fetch(context, eip, past_eip);
  gen_set_label(fetched);
}

void pmu_gen_begin(uint32_t block_flags, bool starts_block, uint64_t pc, TCGv eip, int64_t past_eip) {
  current.counted = block_flags & HF_PMU_MASK;
  current.traced = block_flags & HF_PMU_TRACE_MASK;
  if (!current.counted) {
    return;
  }
  current.did = context_of(block_flags);
  // A block may run at several addresses, which agree only in their offset within the page.
  QEMU_BUILD_BUG_ON(PREDICTOR_SLOTS > TARGET_PAGE_SIZE);
  current.predictor_slot = pc % PREDICTOR_SLOTS;

  size_t offset = inline_offset(INLINE_BUDGETS + context_of(block_flags));
  TCGLabel* within_budget = gen_new_label();
  TCGv_i64 budget = tcg_temp_new_i64();
  tcg_gen_ld_i64(budget, cpu_env, offset);
  tcg_gen_subi_i64(budget, budget, 1);
  tcg_gen_st_i64(budget, cpu_env, offset);
  tcg_gen_brcondi_i64(TCG_COND_GE, budget, 0, within_budget);
  tcg_temp_free_i64(budget);
  gen_helper_pmu_budget_spent(cpu_env);
  gen_set_label(within_budget);
  // Only now, since the helper may sample the instruction before this one.
  if (current.traced) {
    begin_trace(eip, past_eip);
  }
  if (starts_block) {
    fetch_if_in_new_line(context_of(block_flags), eip, past_eip);
  } else if (pc >> CACHE_LINE_BITS != current.line) {
    fetch(context_of(block_flags), eip, past_eip);
  }
  current.line = pc >> CACHE_LINE_BITS;
}

// QEMU splits a vector access into words, of which only the first counts.
static void note_access(uint32_t kind, unsigned index, TCGv address) {
  if (current.counted && !(current.did & kind)) {
    current.did |= kind;
    tcg_gen_st_tl(address, cpu_env, inline_offset(index));
  }
}

void pmu_gen_load(TCGv address) {
  note_access(DID_LOAD, INLINE_LOAD_ADDRESS, address);
}

void pmu_gen_store(TCGv address) {
  note_access(DID_STORE, INLINE_STORE_ADDRESS, address);
}

void pmu_gen_divide(void) {
  current.did |= DID_DIVIDE;
}

static void retire(uint32_t also) {
  uint32_t did = current.did | also;
  if (current.counted && (did & ~DID_CONTEXT_MASK)) {
    gen_helper_pmu_retire(cpu_env, tcg_constant_i32(did | (current.traced ? DID_TRACE : 0)));
  }
  current.did &= DID_CONTEXT_MASK;
}

void pmu_gen_end(void) {
  retire(0);
}

static uint32_t branch_of(BranchKind kind) {
  return DID_BRANCH | kind << DID_KIND_SHIFT | current.predictor_slot << DID_SLOT_SHIFT;
}

void pmu_gen_jump_to(BranchKind kind, TCGv target) {
  if (current.traced) {
    tcg_gen_st_tl(target, cpu_env, inline_offset(INLINE_TARGET));
  }
  retire(branch_of(kind) | DID_TAKE);
}

void pmu_gen_jump_by(BranchKind kind, int64_t distance) {
  if (current.traced) {
    TCGv target = tcg_temp_new();
    tcg_gen_ld_tl(target, cpu_env, inline_offset(INLINE_ADDRESS));
    tcg_gen_addi_tl(target, target, distance);
    tcg_gen_st_tl(target, cpu_env, inline_offset(INLINE_TARGET));
    tcg_temp_free(target);
  }
  retire(branch_of(kind) | DID_TAKE);
}

void pmu_gen_fall_through(void) {
  retire(branch_of(BRANCH_CONDITIONAL));
}

void pmu_gen_repeat(void) {
  retire(DID_REPEAT);
}
